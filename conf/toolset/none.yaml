# The control: the model answers from memory.
_target_: cuelab.toolsets.toolset.Toolset
advice: >-
  Work from what you know. Name only what you are sure exists, spell it exactly, and check each answer
  against every condition of the request.
