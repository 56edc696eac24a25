"""A small PostgreSQL database with a view, routines, a trigger and a cascading key."""

import pytest

COPY = "INSERT INTO mart.dst SELECT * FROM raw.src"
COPIED = {"raw.src.id > mart.dst.id", "raw.src.amount > mart.dst.total"}
WORLD = """
CREATE SCHEMA raw; CREATE SCHEMA mart;
CREATE TABLE raw.src (id int, amount numeric(9, 2)); INSERT INTO raw.src VALUES (1, 2), (3, 4);
CREATE TABLE mart.dst (id int, total numeric); CREATE TABLE mart.audit (id int); CREATE TABLE plain (id int UNIQUE);
CREATE VIEW raw.recent AS SELECT id FROM raw.src;
CREATE PROCEDURE mart.load(also_audit bool) LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO mart.dst SELECT * FROM raw.src;
    IF also_audit THEN INSERT INTO mart.audit VALUES (1); END IF;
END $$;
CREATE FUNCTION mart.fill(target text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('INSERT INTO mart.%I (id) SELECT id FROM raw.recent', target);
END $$;
CREATE MATERIALIZED VIEW mart.totals AS SELECT sum(amount) FROM raw.src;
CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE);
INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);
CREATE TABLE mart.watched (id int);
CREATE FUNCTION mart.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO mart.audit VALUES (NEW.id); RETURN NEW;
END $$;
CREATE TRIGGER note AFTER INSERT ON mart.watched FOR EACH ROW EXECUTE FUNCTION mart.note();
"""


def run(driver, url, *steps, autocommit=False):
    """A step in lower case is a method of the connection, and one that starts with `!` is SQL that fails."""
    db = driver.connect(url)
    db.autocommit = autocommit
    for step in steps:
        if step.startswith("!"):
            with pytest.raises(driver.Error):
                db.cursor().execute(step[1:])
        else:
            getattr(db, step)() if step.islower() else db.cursor().execute(step)
    db.close()
