"""The contract between classifiers and their users. A new classifier needs only these names."""

from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.capabilities import Capabilities
from clcentroid.classifiers.contract.options import Option
from clcentroid.classifiers.persistence.state import State

__all__ = ["Capabilities", "Classifier", "Option", "State", "child_seed"]
