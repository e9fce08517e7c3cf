# Whether SigClust and ConsensusClusterPlus find clusters in a CSV file, and the seconds of each.
x <- as.matrix(read.csv(commandArgs(TRUE)[1], row.names = 1))
set.seed(1)
pdf(NULL)
first <- system.time(p <- sigclust::sigclust(x, nsim = 100)@pval)
second <- system.time(fits <- ConsensusClusterPlus::ConsensusClusterPlus(
  t(x), maxK = 6, reps = 100, clusterAlg = "km", distance = "euclidean", seed = 1
))
# It has no test of its own. The usual reading is that few pairs are ambiguous at some k.
ambiguous <- sapply(fits[-1], function(fit) {
  shares <- fit$consensusMatrix[lower.tri(fit$consensusMatrix)]
  mean(shares > 0.1 & shares < 0.9)
})
cat(as.integer(p <= 0.05), first[["elapsed"]], as.integer(min(ambiguous) <= 0.1), second[["elapsed"]])
