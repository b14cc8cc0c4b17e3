# @package _global_
# The words of common.yaml, which suit any server and any task.
