"""The ways to cluster, all behind one interface."""
