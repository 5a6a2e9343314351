-- docs/results.md describes these tables. Times are Unix nanoseconds.

CREATE TABLE feeds (
    feed          TEXT PRIMARY KEY,
    fitted        BOOLEAN NOT NULL,
    epoch         BIGINT NOT NULL,
    events_cursor BIGINT NOT NULL DEFAULT 0,
    rows_cursor   BIGINT NOT NULL DEFAULT 0,
    row_count     BIGINT NOT NULL DEFAULT 0,
    event_count   BIGINT NOT NULL DEFAULT 0,
    source_count  BIGINT NOT NULL DEFAULT 0,
    last_time     BIGINT,
    row_rate      DOUBLE PRECISION NOT NULL DEFAULT 0,
    stored_at     BIGINT
);

CREATE TABLE channels (
    feed     TEXT NOT NULL,
    position BIGINT NOT NULL,
    name     TEXT NOT NULL,
    unit     TEXT NOT NULL,
    PRIMARY KEY (feed, position)
);

CREATE TABLE models (
    feed    TEXT PRIMARY KEY,
    summary TEXT NOT NULL
);

CREATE TABLE posteriors (
    feed      TEXT NOT NULL,
    row_count BIGINT NOT NULL,
    time      BIGINT,
    stored_at BIGINT NOT NULL,
    summary   TEXT NOT NULL,
    PRIMARY KEY (feed, row_count)
);

CREATE TABLE source_history (
    feed      TEXT NOT NULL,
    source    BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    time      BIGINT,
    activity  DOUBLE PRECISION NOT NULL,
    explained DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (feed, source, row_count)
);

CREATE TABLE draws (
    feed      TEXT NOT NULL,
    chain     BIGINT NOT NULL,
    draw      BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    features  BIGINT NOT NULL,
    sources   BIGINT NOT NULL,
    alpha     DOUBLE PRECISION,
    log_joint DOUBLE PRECISION,
    content   BYTEA NOT NULL,
    PRIMARY KEY (feed, chain, draw)
);

CREATE TABLE fits (
    feed   TEXT PRIMARY KEY,
    report TEXT NOT NULL
);

CREATE TABLE events (
    feed   TEXT NOT NULL,
    number BIGINT NOT NULL,
    at_row BIGINT NOT NULL,
    time   BIGINT,
    kind   TEXT NOT NULL,
    source BIGINT,
    detail TEXT NOT NULL,
    PRIMARY KEY (feed, number)
);

CREATE INDEX events_by_row ON events (feed, at_row, number);

CREATE INDEX events_by_source ON events (feed, source, number) WHERE source IS NOT NULL;

CREATE TABLE alarms (
    feed       TEXT NOT NULL,
    start_row  BIGINT NOT NULL,
    end_row    BIGINT,
    start_time BIGINT,
    end_time   BIGINT,
    name       TEXT NOT NULL,
    source     BIGINT,
    score      DOUBLE PRECISION,
    channels   TEXT NOT NULL,
    blame      TEXT NOT NULL,
    PRIMARY KEY (feed, start_row)
);

CREATE INDEX open_alarms ON alarms (feed) WHERE end_row IS NULL;

CREATE TABLE labels (
    feed      TEXT NOT NULL,
    number    BIGINT NOT NULL,
    at_row    BIGINT NOT NULL,
    time      BIGINT,
    source    BIGINT,
    alarm_row BIGINT,
    name      TEXT NOT NULL,
    fault     BOOLEAN NOT NULL,
    PRIMARY KEY (feed, number)
);

CREATE TABLE segments (
    feed      TEXT NOT NULL,
    first_row BIGINT NOT NULL,
    end_row   BIGINT NOT NULL,
    epoch     BIGINT NOT NULL,
    max_time  BIGINT,
    stored_at BIGINT NOT NULL,
    thinned   BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (feed, first_row)
);

CREATE TABLE recent_rows (
    feed      TEXT NOT NULL,
    first_row BIGINT NOT NULL,
    stored_at BIGINT NOT NULL,
    content   BYTEA NOT NULL,
    PRIMARY KEY (feed, first_row)
);

CREATE TABLE outlines (
    feed      TEXT NOT NULL,
    quantity  TEXT NOT NULL,
    item      BIGINT NOT NULL,
    first_row BIGINT NOT NULL,
    end_row   BIGINT NOT NULL,
    bins      BYTEA NOT NULL,
    PRIMARY KEY (feed, quantity, item, first_row)
);
