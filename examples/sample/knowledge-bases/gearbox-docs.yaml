# Gearbox's own manual. With no embedding model it is searched by BM25 alone.
chunk_tokens: 256
overlap_tokens: 32
