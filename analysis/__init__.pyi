from .compute.tasks import workers as workers
from .data.prepare.layers import prepare as prepare
from .data.read.layers import read_layer as read_layer
from .errors import InputError as InputError
from .figures.stability import plot_cells as plot_cells
from .figures.stability import plot_clusters as plot_clusters
from .figures.stability import plot_curve as plot_curve
from .methods.audit.null import null_test as null_test
from .methods.audit.verdict import cluster_stability as cluster_stability
from .methods.audit.verdict import layer_contributions as layer_contributions
from .methods.clustering.gaudi import gaudi as gaudi
from .methods.clustering.snf import snf as snf
from .methods.explain.metagenes import metagenes as metagenes
from .single_cell import leiden_stability as leiden_stability

__version__: str
