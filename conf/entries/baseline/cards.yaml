_target_: cuelab.agents.baseline.magic.model.CardBaseline
