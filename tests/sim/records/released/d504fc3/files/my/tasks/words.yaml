_target_: mine.Words
kwargs: {words: [cue, study], followup: polite}
scorer: {_target_: mine.Length}
