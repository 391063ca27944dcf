-- One row. It ties the two databases together, in their order.
create table bank (
    pair     text not null,
    position int  not null
);

create table accounts (
    number  bigint primary key,
    balance bigint not null constraint sufficient_funds check (balance >= 0)
);

-- This database's half of each committed transfer.
create table entries (
    transfer text primary key,
    account  bigint not null,
    amount   bigint not null
);

-- The run that may use each coordinator's name.
create table coordinators (
    name text primary key,
    run  text not null
);

-- The decision log: commits that a database may not have heard of yet.
-- Only the first database's is used.
create table decisions (
    attempt     text primary key,
    coordinator text not null
);

-- What became of each id. Only a deferred row ever changes.
-- Only the first database's is used.
create table transfers (
    id       text primary key,
    place    bigint generated always as identity,
    transfer jsonb not null,
    state    text not null check (state in ('deferred', 'committed', 'rejected')),
    reason   text not null -- why it was rejected, or empty
);

-- Transfers refused for load, and still to be tried.
create view backlog as select id, place, transfer from transfers where state = 'deferred';
create index on transfers (place) where state = 'deferred';
