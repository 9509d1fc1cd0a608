#!lua flags=allow-oom
-- Lets the script that follows run on a full Redis, where a delete makes room and a switch lets a run end.
