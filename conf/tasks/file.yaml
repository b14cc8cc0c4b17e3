# Your own tasks, from tasks.path.
_target_: cuelab.sim.tasks.file.FileTasks
