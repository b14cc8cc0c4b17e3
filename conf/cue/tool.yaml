# At the start of each tool's description.
place: tool
