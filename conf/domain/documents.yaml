# @package _global_
# Chosen by corpus=documents. It suits any corpus of entries.
prompt:
  part: |
    Above is part {{ part }} of {{ parts }} of the collection. Each passage begins with its document's id.
    Answer from this part alone and name the ids that you used, or say that nothing in it fits.

    {{ request }}
tasks:
  scorer:
    _target_: cuelab.sim.scoring.answer_scorers.DocumentScorer
  templates:
    names: Your final answer should list at most 20 exact document ids, the best first, one on each line.
