_target_: mine.Relay
kwargs: {timeout: 3}
