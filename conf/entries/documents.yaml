# @package _global_
# Says that the corpus's entries are not cards. By this, search, grep, the oracle and the baseline choose among the
# folders beside this file. They cannot go by the domain: Hydra knows a choice only in the groups listed before it.
defaults:
  - override /domain@_global_.domain: documents
