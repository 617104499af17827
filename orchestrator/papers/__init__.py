"""The papers that `quidpro reproduce` knows: their experiments, their claims, and a test of each."""

from quidpro.plugins.catalogue import Entry

PAPERS = {
    "si-mate": Entry("orchestrator.papers.si_mate:PAPER", "tokens sized by social influence, on Coin"),
    "dcl": Entry("orchestrator.papers.dcl:PAPER", "differentiable commitment learning, on four games"),
}
