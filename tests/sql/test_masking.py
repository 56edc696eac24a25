import pytest

from contrail.sql import fingerprint, mask


@pytest.mark.parametrize(
    ("dialect", "sql", "masked"),
    [
        ("postgres", 'SELECT "A b", -1.5e3 FROM t /* x */ WHERE a = %s', 'SELECT "A b", -? FROM t WHERE a = %s'),
        ("postgres", "INSERT INTO t VALUES (1, 'a'), (2, 'b');", "INSERT INTO t VALUES (?, '?');"),
        (
            "postgres",
            "DO $$BEGIN DELETE FROM t WHERE a = 'x'; END$$",
            "DO $$ BEGIN DELETE FROM t WHERE a = '?'; END $$",
        ),
        ("postgres", "SET search_path TO raw; TRUNCATE t", "SET search_path TO raw; TRUNCATE t"),
        ("postgres", "SELECT a FROM t WHERE d = {{ ds }}", "SELECT a FROM t WHERE d = {{ ds }}"),
        ("tsql", "EXEC ('DELETE FROM t WHERE a = ''x''')", "EXEC ('DELETE FROM t WHERE a = ''?''')"),
        ("tsql", "SELECT $1234.50 AS price", "SELECT ? AS price"),
        ("tsql", "EXEC @status = dbo.p @a = ann, @b = @c OUTPUT", "EXEC @status = dbo.p @a = '?', @b = @c OUTPUT"),
        ("mysql", 'SELECT "text", `name` FROM t', "SELECT '?', `name` FROM t"),
        ("sqlite", 'SELECT "t"."a" FROM "t" WHERE "a" = :a', 'SELECT "t"."a" FROM "t" WHERE "a" = :a'),
    ],
)
def test_names_and_placeholders_stay(dialect, sql, masked):
    assert mask(sql, dialect) == masked


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT E'a\\' hunter2', $x$hunter2$x$, U&'hunter2' -- hunter2"),
        ("postgres", "SELECT 1 /* a /* b */ hunter2 */"),
        ("postgres", "SELECT 1 AS a, 2 AS b WHERE x = $$hunter2$$"),
        ("postgres", "SELECT 'hunter2"),
        ("postgres", "SELECT 1 /* hunter2"),
        ("postgres", "INSERT INTO t VALUES ('it's hunter2; SELECT hunter2; it's')"),
        ("postgres", "INSERT INTO t VALUES (my password is hunter2)"),
        ("postgres", "CREATE TABLE t (a text DEFAULT 'it's hunter2 it's')"),
        ("postgres", "COPY t FROM stdin;\nhunter2\tx\n\\.\n"),
        ("postgres", "COPY t FROM stdin;\nhunter2\tx\n"),
        ("postgres", "ALTER ROLE r PASSWORD 'hunter2'"),
        ("postgres", 'CREATE FUNCTION f() RETURNS int LANGUAGE plpython3u AS $$ key = "hunter2" # hunter2 $$'),
        ("postgres", "DO $$ BEGIN EXECUTE 'UPDATE t SET a = ''hunter2''' || 'hunter2'; END $$"),
        ("postgres", "SELECT {{ var.value.get('hunter2') }} {% if x == 'hunter2' %}, 1{% endif %}"),
        ("postgres", "hunter2"),
        ("tsql", "CREATE PROCEDURE p AS INSERT INTO t VALUES (my password is hunter2)"),
        ("tsql", "EXEC log_in hunter2, @password = hunter2, @other = [hunter2]"),
        ("tsql", "EXEC @status = dbo.log_in hunter2"),
        ("mysql", "SELECT 1 /*! hunter2 */; /*!50001 CREATE VIEW v AS SELECT 'hunter2' AS a */"),
        ("postgres", "END hunter2"),
        ("oracle", "CREATE USER u IDENTIFIED BY hunter2"),
        ("oracle", "BEGIN EXECUTE IMMEDIATE 'ALTER USER u IDENTIFIED BY \"hunter2\"'; END;"),
        ("oracle", "SELECT q'[it's hunter2]' FROM dual"),
        ("spark", "SET fs.s3a.secret.key=hunter2"),
        ("mysql", "SELECT \"hunter2\", 'a\\' hunter2' # hunter2"),
        ("bigquery", 'SELECT """a " hunter2""", r\'hunter2\''),
        ("sqlite", 'INSERT INTO t VALUES ("hunter2"); UPDATE t SET a = "hunter2" WHERE b IN ("hunter2")'),
        ("snowflake", "COPY INTO t FROM @st/user=hunter2/ CREDENTIALS = (AWS_SECRET_KEY = 'hunter2') // hunter2"),
        ("clickhouse", "INSERT INTO t FORMAT CSV hunter2,1"),
        ("duckdb", "CREATE SECRET (TYPE s3, SECRET hunter2)"),
        ("redshift", "UNLOAD ('SELECT a FROM t WHERE b = \\'hunter2\\'') TO 's3://b' CREDENTIALS 'hunter2'"),
        (None, "SELECT a FROM t WHERE b = 'x\\' hunter2 \\'y' OR c = \"hunter2\""),
    ],
)
def test_no_value_shows(dialect, sql):
    assert "hunter2" not in mask(sql, dialect)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("SELECT a FROM t WHERE b = 1", "select a\nfrom T where b = 'x'; -- note"),
        ("SELECT a FROM t WHERE b = -1", "SELECT a FROM t WHERE b = %(b)s"),
        ("SELECT a FROM t WHERE b > 1 AND c BETWEEN 1 AND 2", "SELECT a FROM t WHERE b > -1 AND c BETWEEN -2 AND -1"),
        ("SELECT a FROM t WHERE b IN (1)", "SELECT a FROM t WHERE b IN (1, -2, 3)"),
        ("INSERT INTO t VALUES (1, now())", "INSERT INTO t VALUES (NULL, now()), ('2'::int, now())"),
        ("DO $$ BEGIN DELETE FROM t WHERE a = 1; END $$", "DO $b$ BEGIN DELETE FROM t WHERE a = 2; END $b$"),
    ],
)
def test_fingerprints_ignore_values(one, other):
    assert fingerprint(one, "postgres") == fingerprint(other, "postgres")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("SELECT a FROM t", "SELECT a FROM u"),
        ("SELECT a - 1 FROM t", "SELECT a + 1 FROM t"),
        ('SELECT "a" FROM t', 'SELECT "A" FROM t'),
        ("DO $$ BEGIN DELETE FROM t; END $$", "DO $$ BEGIN DELETE FROM u; END $$"),
    ],
)
def test_fingerprints_tell_code_apart(one, other):
    assert fingerprint(one, "postgres") != fingerprint(other, "postgres")


def test_a_statement_that_does_not_parse_keeps_only_keywords_and_its_fingerprint():
    sql = "SELECT oops oops oops; SELECT a FROM t"
    masked = mask(sql, "postgres")

    assert masked == f"SELECT ?; SELECT a FROM t\n/* fingerprint {fingerprint(sql, 'postgres')} */"
    assert mask(masked, "postgres") == masked
