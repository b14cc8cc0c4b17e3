# 2,000 invented cards, which no model has memorised.
_target_: cuelab.toolsets.magic.cards.sources.generated
