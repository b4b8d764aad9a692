-- A released migration never changes: add a file with the next number. Replicas of the release before go on
-- running while it is applied, so it must leave their queries working.
-- Text is in the collation "C" wherever it is compared or sorted, so that the order is SQLite's.

CREATE TABLE akasha_migrations (
    version integer PRIMARY KEY,
    applied timestamptz NOT NULL DEFAULT now()
);

CREATE FUNCTION now_ns() RETURNS bigint LANGUAGE sql
AS $$ SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint * 1000 $$;


-- The journal and the tombstones, which are the truth. Times in nanoseconds are by the server's clock.

CREATE SEQUENCE log_numbers;
CREATE TABLE logs (
    path text COLLATE "C" PRIMARY KEY DEFAULT 'journal:' || nextval('log_numbers'),  -- never reused
    scope text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    header text NOT NULL,                       -- JSON
    size bigint NOT NULL DEFAULT 0,             -- of all its batches
    changed_ns bigint NOT NULL DEFAULT 0,
    due_ns bigint NOT NULL DEFAULT 0,           -- the latest of its batches'
    state text NOT NULL DEFAULT '',             -- what plugins saved at the last turn's end
    is_behind boolean NOT NULL DEFAULT true,    -- whether the index lacks some of it
    is_claimed boolean NOT NULL DEFAULT false,  -- whether a replica has undertaken to index that
    UNIQUE (scope, session)
) WITH (fillfactor = 80);
CREATE INDEX logs_by_session ON logs (session);
CREATE INDEX logs_behind ON logs (scope) WHERE is_behind;

-- Some events of one run. Turns, steps and seqs are numbered when a log is read, in the order of due_ns.
CREATE TABLE batches (
    log text COLLATE "C" NOT NULL,
    size bigint NOT NULL,                       -- of the log, up to the end of this batch
    due_ns bigint NOT NULL,
    run uuid NOT NULL,
    first integer NOT NULL,                     -- how many of the run's events came before
    count integer NOT NULL,
    entries bytea NOT NULL,                     -- JSON, redacted
    PRIMARY KEY (log, size),
    UNIQUE (run, first)
);

-- What was added to a session's requests.
CREATE TABLE request_notes (
    number bigint GENERATED ALWAYS AS IDENTITY,
    scope text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    note text NOT NULL,
    PRIMARY KEY (scope, session, number)
);

CREATE TABLE tombstones (
    name text COLLATE "C" PRIMARY KEY,
    set_ns bigint NOT NULL
);

-- Setting a tombstone waits for the appends under way, and later ones see it.
CREATE FUNCTION set_tombstone(mark text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(current_schema), -1);
    INSERT INTO tombstones VALUES (mark, now_ns()) ON CONFLICT (name) DO UPDATE SET set_ns = excluded.set_ns;
END $$;

-- Store a batch, and tell how many of its events need not be sent again. An earlier try, whose answer was lost,
-- may have stored fewer. One that has waited since `waited_ns` takes the place that it would have had.
CREATE FUNCTION append(
    in_scope text, in_session text, in_header text, in_state text, marks text[], began_ns bigint,
    waited_ns bigint, is_late boolean, in_run uuid, in_first integer, in_count integer, in_entries bytea
) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    taken integer;
    due bigint;
    written logs;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext(current_schema), -1);
    taken := coalesce(
        (SELECT in_count FROM tombstones WHERE name = ANY (marks) AND set_ns >= began_ns LIMIT 1),
        (SELECT count FROM batches WHERE run = in_run AND first = in_first));
    IF taken IS NOT NULL THEN
        RETURN taken;
    END IF;
    IF is_late OR now_ns() - waited_ns > 500000000 THEN
        due := greatest(waited_ns, (SELECT max(due_ns) FROM batches WHERE run = in_run));
    END IF;
    LOOP
        UPDATE logs SET
            size = size + length(in_entries),
            changed_ns = now_ns(),
            due_ns = greatest(due_ns, coalesce(due, now_ns())),
            state = CASE WHEN due < due_ns THEN state ELSE coalesce(in_state, state) END,
            is_behind = true
        WHERE scope = in_scope AND session = in_session RETURNING * INTO written;
        EXIT WHEN FOUND;
        INSERT INTO logs (scope, session, header) VALUES (in_scope, in_session, in_header) ON CONFLICT DO NOTHING;
    END LOOP;
    INSERT INTO batches
    VALUES (written.path, written.size, coalesce(due, written.due_ns), in_run, in_first, in_count, in_entries);
    RETURN in_count;
END $$;


-- The index, which is derived. store/sqlite/schema.sql explains its columns.

-- How the shared queries list the numbers of a JSON array.
CREATE FUNCTION json_each(numbers text) RETURNS TABLE (value bigint) LANGUAGE sql IMMUTABLE
AS $$ SELECT * FROM unnest(translate(numbers, '[]', '{}')::bigint[]) $$;

CREATE TABLE sessions (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    root text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    host_id text NOT NULL,
    path text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    cwd text,
    project text COLLATE "C" NOT NULL,
    parent text,
    subagent integer NOT NULL,
    archived integer NOT NULL,
    created_ms bigint NOT NULL,
    title text NOT NULL,
    last_time_ms bigint NOT NULL,
    last_seq bigint NOT NULL,
    event_count bigint NOT NULL,
    turn_count bigint NOT NULL,
    segment_count bigint NOT NULL DEFAULT 0,
    inherits integer NOT NULL DEFAULT 0,
    replaces bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    parse_fails bigint NOT NULL,
    frame_fails bigint NOT NULL,
    size bigint NOT NULL,
    mtime_ns bigint NOT NULL,
    revision text NOT NULL,
    UNIQUE (scope, id, root)
) WITH (fillfactor = 80);
CREATE INDEX sessions_by_id ON sessions (id, scope);
CREATE INDEX sessions_by_root ON sessions (root);

CREATE TABLE folders (
    session bigint NOT NULL,
    folder text NOT NULL
);
CREATE UNIQUE INDEX folders_by_session ON folders (session, hashtextextended(folder, 0));  -- paths are long

CREATE TABLE cursors (
    session bigint PRIMARY KEY,
    state bytea NOT NULL
);

CREATE TABLE settings (
    name text PRIMARY KEY,
    value text NOT NULL
);
INSERT INTO settings VALUES ('store_id', to_json(gen_random_uuid()));

CREATE SEQUENCE text_ids MAXVALUE 4294967295;  -- an id is 32 bits of its text's key
CREATE TABLE texts (
    id bigint PRIMARY KEY,
    digest bigint NOT NULL UNIQUE,
    owner bigint NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE texts ALTER body SET STORAGE EXTERNAL;  -- a long one is compressed already

-- See words.py. A long text has several rows.
CREATE TABLE words (
    text bigint NOT NULL,
    key bigint NOT NULL,
    scope text COLLATE "C" NOT NULL,            -- its tag
    said text COLLATE "C" NOT NULL              -- stemmed words, with a space before and after each
);
ALTER TABLE words ALTER said SET STORAGE EXTERNAL;
CREATE FUNCTION lexemes(tag text, said text) RETURNS tsvector LANGUAGE sql IMMUTABLE
AS $$ SELECT array_to_tsvector(string_to_array(tag || replace(trim(said), '  ', ' ' || tag), ' ')) $$;
CREATE INDEX words_by_text ON words (text);
-- Every search would have to read a list of pending entries, other tenants' too.
CREATE INDEX words_by_lexeme ON words USING gin (lexemes(scope, said)) WITH (fastupdate = off);
ALTER INDEX words_by_lexeme ALTER 1 SET STATISTICS 0;

CREATE TABLE segments (
    text bigint NOT NULL,
    session bigint NOT NULL,
    ordinal bigint NOT NULL,
    seq bigint NOT NULL,
    turn bigint NOT NULL,
    step bigint NOT NULL,
    time_ms bigint NOT NULL,
    kind text NOT NULL,
    arc bigint NOT NULL,
    tool text COLLATE "C",
    files text,
    outcome text,
    exit_code bigint,
    result_at bigint,
    inherited integer NOT NULL,
    entry bigint,
    replaced_by bigint,
    PRIMARY KEY (text, session)
);
CREATE INDEX segments_by_ordinal ON segments (session, ordinal);
CREATE INDEX segments_by_seq ON segments (session, seq);

CREATE TABLE vectors (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    text bigint NOT NULL,
    scope text COLLATE "C" NOT NULL,
    signs bytea NOT NULL,
    vector bytea NOT NULL
);
CREATE INDEX vectors_by_text ON vectors (text);
CREATE INDEX vectors_by_scope ON vectors (scope, id);

CREATE TABLE unembedded (
    text bigint PRIMARY KEY,
    scope text COLLATE "C" NOT NULL,
    time_ms bigint NOT NULL,
    claimed_until timestamptz NOT NULL DEFAULT '-infinity'  -- by a replica that is embedding it
);
CREATE INDEX unembedded_by_time ON unembedded (time_ms);
CREATE INDEX unembedded_by_scope ON unembedded (scope);

CREATE TABLE entries (
    session bigint NOT NULL,
    arrival bigint NOT NULL,
    seq bigint NOT NULL,
    type text NOT NULL,
    tokens bigint NOT NULL,
    position bigint NOT NULL,
    removed_tokens bigint,
    replaced_by bigint,
    PRIMARY KEY (session, arrival)
);

CREATE TABLE turns (
    session bigint NOT NULL,
    turn bigint NOT NULL,
    time_ms bigint NOT NULL,
    first_ordinal bigint NOT NULL,
    end_ordinal bigint NOT NULL,
    chars bigint NOT NULL,
    bold bigint NOT NULL,
    compactions bigint NOT NULL,
    ended text,
    details text NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    inherited integer NOT NULL DEFAULT 0,
    PRIMARY KEY (session, turn)
);

CREATE TABLE notes (
    session bigint NOT NULL,
    seq bigint NOT NULL,
    place bigint NOT NULL,
    turn bigint NOT NULL,
    time_ms bigint NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    text text NOT NULL
);
CREATE INDEX notes_by_session ON notes (session, kind, time_ms);

CREATE TABLE arcs (
    session bigint NOT NULL,
    arc bigint NOT NULL,
    first_ordinal bigint NOT NULL,
    end_ordinal bigint NOT NULL,
    PRIMARY KEY (session, arc)
);
