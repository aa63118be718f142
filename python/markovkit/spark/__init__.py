"""markovkit on Apache Spark: `pip install "markovkit[spark]"`.

`Chain.fit`, `HMM.fit` and the verbs of a model take a Spark DataFrame as they take any table. This
module adds `forecast`. The rows stay on the executors, where the same Rust code runs on them.
"""

from markovkit.spark._forecast import forecast

__all__ = ["forecast"]
