# A keyword program, not a language model. It needs no key.
defaults:
  - _self_
  - optional /entries/baseline@_here_: ${oc.select:entries,cards}
_target_: cuelab.agents.baseline.model.BaselineModel
