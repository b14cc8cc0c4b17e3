_target_: mine.Counter
kwargs: {env: staging, extra: 0}
