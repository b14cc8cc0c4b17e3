_target_: cuelab.toolsets.search.bm25.BM25Engine
model: null
revision: null
