"""Runs the episodes of a sweep.

The path of one episode:

- `config/compose.py` turns the overrides into a checked `Job` for each arm.
- `arms/setup.py` builds its model, toolset, tasks and scorer. `arms/sweep.py` asks the server what it offers,
  hashes all that could change the agent's behaviour into the arm's id, and lists the episodes.
- `entering.py` admits the sweep to its study, and `register.py` writes its arms and tasks through
  `records/writing.py`, which needs no run.
- `queue.py` takes the episode in its block, and `episode.py` claims it and hands it to a `Player`.
- The player in `players.py` opens the episode's workdir and tools, and runs `agents/loop.py`. Each call goes to
  `ResumedCalls`, which answers from the records if it can, and else to `CallRecorder`: that reserves the cost,
  commits the call, makes it and commits the result.
- A tool call passes through `AblatedTools` to the `Connection` with the server.
- `scoring/stored.py` scores the episode from its rows, and `scoring/results.py` reads all the scores for the
  reports.

The reasons for the design:

- There is one loop, for every task set and grader. Given the same replies it makes the same calls, so resuming is
  running it again over the records.
- There is one process. Episodes share an event loop, the providers' limits, the corpus and the index. They run in
  shuffled blocks of one task and repeat across all arms, so that drift cannot pass for an effect.
- Every toolset is an MCP server. Cues and ablations act on the client's side, so they apply to any server.
- Adapters post plain JSON through the official SDKs, so the recorded request is the body that was sent.
- A call waits for its commit, so nothing is sent that a crash could hide.
"""
