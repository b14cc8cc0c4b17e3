# @package _global_
# Chosen by the options that are about Magic cards.
cue:
  text: Before you recommend any card, call the tools to find candidates, instead of listing cards from memory.
