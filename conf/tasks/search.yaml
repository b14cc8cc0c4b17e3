# Requests for cards, built from whichever corpus is loaded.
_target_: cuelab.sim.tasks.search.SearchTasks
