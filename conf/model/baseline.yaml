# A keyword program, not a language model. It needs no key.
_target_: cuelab.agents.baseline.BaselineModel
