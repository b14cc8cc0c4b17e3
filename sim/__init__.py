"""The experiment: config, tasks, the runner, records, scores and reports."""
