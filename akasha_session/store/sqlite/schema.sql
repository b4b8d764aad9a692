-- One row for each session, with how far its log has been read.
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused: a log indexed afresh gets a new key
    root TEXT NOT NULL,                     -- the folder of logs that it belongs to
    source TEXT NOT NULL,
    scope TEXT NOT NULL,
    id TEXT NOT NULL,
    host_id TEXT NOT NULL,                  -- differs from id in the second of two logs that claim one
    path TEXT NOT NULL,
    version INTEGER NOT NULL,
    cwd TEXT,
    project TEXT NOT NULL,                  -- the top of cwd's repository, or cwd, in one spelling
    parent TEXT,
    subagent INTEGER NOT NULL,
    archived INTEGER NOT NULL,
    created_ms INTEGER NOT NULL,
    title TEXT NOT NULL,
    last_time_ms INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    event_count INTEGER NOT NULL,
    turn_count INTEGER NOT NULL,
    segment_count INTEGER NOT NULL DEFAULT 0,  -- without inherited ones
    inherits INTEGER NOT NULL DEFAULT 0,    -- whether it has any of those
    replaces INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,          -- tokens are without those of inherited turns
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    parse_fails INTEGER NOT NULL,
    frame_fails INTEGER NOT NULL,
    size INTEGER NOT NULL,                  -- with mtime_ns: the log when it was last read to its end
    mtime_ns INTEGER NOT NULL,
    revision TEXT NOT NULL,                 -- changes whenever more of the log is read
    UNIQUE (root, scope, id)
);
CREATE INDEX sessions_by_scope ON sessions (scope, segment_count);
CREATE INDEX sessions_by_id ON sessions (id, scope);

-- Each directory that a session worked in, as projects.folder_key spells it.
CREATE TABLE folders (
    session INTEGER NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (session, folder)
) WITHOUT ROWID;

-- What the indexer needs to go on where it stopped.
CREATE TABLE cursors (
    session INTEGER PRIMARY KEY,
    state BLOB NOT NULL
);

-- This file's identity, and the host's settings that other programs must index by too. Values are JSON.
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
INSERT INTO settings VALUES ('store_id', json_quote(hex(randomblob(8))));

-- Redacted text, stored once however many forks hold it.
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    digest INTEGER NOT NULL UNIQUE,         -- of root, scope, message id and body
    owner INTEGER NOT NULL,                 -- the most original session that holds it
    body BLOB NOT NULL                      -- packed: read it through bodies.unpack
);

-- The words of each text. Its rowid is the text's key (see store/words.py), and `marked` holds its stems and a
-- word for its scope. The one row that no text has is for measuring what a single use of a word scores.
CREATE VIRTUAL TABLE words USING fts5(said, marked, content='', columnsize=0, tokenize='porter ascii');
INSERT INTO words (rowid, said) VALUES (-1, '§§');
-- Larger pieces and fewer merges take a third off the time to index.
INSERT INTO words (words, rank) VALUES ('hashsize', 16777216), ('automerge', 16), ('crisismerge', 32);

-- What it takes, beside a text's body, to delete its words.
CREATE TABLE word_rows (
    text INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,
    marked TEXT NOT NULL
);

-- Where a text stands in a session. Exactly one row of each text is not inherited.
CREATE TABLE segments (
    text INTEGER NOT NULL,
    session INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,               -- order in the session; seqs of a damaged log may not give it
    seq INTEGER NOT NULL,                   -- of the row that the model sees: an action's is its result's
    turn INTEGER NOT NULL,
    step INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    kind TEXT NOT NULL,                     -- intent, conclusion, action, process or summary
    arc INTEGER NOT NULL,
    tool TEXT,
    files TEXT,                             -- one path a line
    outcome TEXT,                           -- of an action: ok, failed or pending
    exit_code INTEGER,
    result_at INTEGER,                      -- where in its text an action's result begins
    inherited INTEGER NOT NULL,
    entry INTEGER,                          -- entries.arrival of its row, if that is on the surface
    replaced_by INTEGER,                    -- the seq that took it off the surface
    PRIMARY KEY (text, session)
) WITHOUT ROWID;
CREATE INDEX segments_by_ordinal ON segments (session, ordinal);
CREATE INDEX segments_by_seq ON segments (session, seq);

-- The vectors of messages, for search by meaning. A long message has several.
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,   -- never reused: processes keep the signs in memory by it
    text INTEGER NOT NULL,
    scope TEXT NOT NULL,
    signs BLOB NOT NULL,                    -- one bit of each number
    vector BLOB NOT NULL                    -- one signed byte of each number
);
CREATE INDEX vectors_by_text ON vectors (text);
CREATE INDEX vectors_by_scope ON vectors (scope, id, signs);

-- The messages that wait for vectors.
CREATE TABLE unembedded (
    text INTEGER PRIMARY KEY,
    scope TEXT NOT NULL,
    time_ms INTEGER NOT NULL
);
CREATE INDEX unembedded_by_time ON unembedded (time_ms);

-- Every row that has been on the surface.
CREATE TABLE entries (
    session INTEGER NOT NULL,
    arrival INTEGER NOT NULL,               -- order in the log
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    position INTEGER NOT NULL,              -- order on the surface
    removed_tokens INTEGER,                 -- set on a replacement: what it took off the surface
    replaced_by INTEGER,
    PRIMARY KEY (session, arrival)
) WITHOUT ROWID;

CREATE TABLE turns (
    session INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    first_ordinal INTEGER NOT NULL,
    end_ordinal INTEGER NOT NULL,           -- exclusive
    chars INTEGER NOT NULL,                 -- with bold: the turn's formatting density
    bold INTEGER NOT NULL,
    compactions INTEGER NOT NULL,           -- successful ones, in this turn or just after it
    ended TEXT,                             -- the host's reason; null while the turn is open
    details TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    inherited INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, turn)
) WITHOUT ROWID;

-- What reminders look up across sessions: see work/notes.py.
CREATE TABLE notes (
    session INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    place INTEGER NOT NULL,                 -- order among the notes on one row
    turn INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    kind TEXT NOT NULL,                     -- rule, error, goal or todos
    subject TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX notes_by_session ON notes (session, kind, time_ms);
CREATE INDEX notes_by_subject ON notes (kind, subject, time_ms);

-- The leaves of the arc tree, numbered from 1.
CREATE TABLE arcs (
    session INTEGER NOT NULL,
    arc INTEGER NOT NULL,
    first_ordinal INTEGER NOT NULL,
    end_ordinal INTEGER NOT NULL,           -- exclusive
    PRIMARY KEY (session, arc)
) WITHOUT ROWID;
