_target_: mine.Words
kwargs: {words: [factor], followup: brief}
scorer: {_target_: mine.Length}
