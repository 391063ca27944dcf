-- One row. It ties the two databases together, in their order.
create table bank (
    pair     text not null,
    position int  not null
);

create table accounts (
    number  bigint primary key,
    balance bigint not null constraint sufficient_funds check (balance >= 0)
);

-- Its key keeps a transfer from being applied twice.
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

-- Transfers refused for load. Only the first database's is used.
create table backlog (
    id       text primary key,
    place    bigint generated always as identity unique,
    transfer jsonb not null,
    failure  text -- why it can never succeed, once that is known
);
