"""Words that are known to be no one's data."""

from contrail.privacy.words import word_set

HEADER_WORDS = word_set(
    """
    abbreviation account address age agent airport album alias amount answer area artist assignee at attribute
    author balance birth birthday body branch brand browser buyer by campaign capital carrier category channel city
    class client clinic code color colour column comment comments company condition contact content continent cost
    country county course created currency customer date datetime day definition deleted department description dest
    destination device diagnosis discount district division dob doctor domain dt duration education email employee
    end ethnicity event family fax feature feedback field file filename first firstname full fullname gender genre
    given grade group guid handle headline height host hour iban id ids industry invoice ip item job key keyword
    kind label language last lastname lat latitude length level link lng locale location login lon longitude mail
    manager manufacturer material medication medium member merchant message method metric middle mobile model
    modified month name names nationality nickname no note notes nr num number occupation office on order
    organisation organization origin outcome owner parent partner passport path patient payment person phone
    physician plan platform position postal postcode price priority product profession project province publisher
    qty quantity quarter question rank rate reason recipient ref reference region remark remarks result revenue role
    route salary sales school score sector segment seller sender sentiment session severity sex site size sku slug
    source specialty species ssn stage start state status store street student style subcategory subject summary
    supplier surname symbol symptom tag tags target tax teacher team telephone term territory text ticker tier time
    timestamp timezone title topic total town transaction treatment ts type unit units updated uri url user username
    uuid value variant vendor version ward warehouse week weight width word year zip zipcode zone
    """
)
"""What people commonly call a column."""

COMPUTED_WORDS = word_set(
    """
    all average avg batch col column columns count counts cumsum diff duplicated element entries f false field
    filename first fragment freq index item key lambda last left len level list literal max mean median merge
    min mode nan none null nunique other pct prod proportion quantile range rank repeat right row self sem size
    star statistic std sum top total true unique unnamed value values var variable x y
    """
)
"""What frame libraries call the columns that they make, and add to the names of others."""

TYPE_WORDS = word_set(
    """
    array bigint binary blob bool boolean categorical date datetime day decimal dense dictionary double duration
    element entries fixed float halffloat hugeint indices int integer interval item json key keys large list map
    ms none not ns null object ordered precision pyarrow s scale shape size smallint sorted sparse string struct
    time timestamp tinyint tz u ubigint uint uinteger union unit us usmallint utc utf utinyint uuid value values
    varchar view with zone
    """
)
"""The words in the names of nested types."""

ERROR_WORDS = word_set(
    """
    a abort aborted about above accepting access accessed across action active actual add added address after again
    against aggregate airflow alias all allocate allocation allowed already also alter ambiguous an analysis and
    another any appear application apply are aren argument arguments arithmetic around array as ascii assert
    assertion asset assign assignment associated at attempt attempted attempting attempts attribute authenticate
    authentication authorization authorized available axis backend bad base bash basic batch be bearer because been
    before begin being belong below between big bigint binary bind binder binding bindings block blocks body bool
    boolean both bound bounds broadcast broken bucket buffer build builtin busy but by byte bytearray bytes call
    callable called calling can cancel canceled canceling cancelled cannot case cast casting catalog caught cause
    caused certificate change changed char character characters check checks child class clause client close closed
    code codec coerce collation column columns command commands commit compare comparison compatible compilation
    compile complete completed complex compute concatenate concurrent condition config configuration configured
    conflict connect connected connecting connection constraint contain contains context continuation conversion
    convert converted converting copy correct corrupt could couldn count create created creating credentials csv
    current cursor cut dag data database dataframe dataset datatype date datetime day dbt deadlock deadlocked
    decimal declared decode default defined definition delete deleted delimiter denied depend dependency depends
    depth deserialize detail detected determine dict dictionary did didn different dimension dimensions directory
    disabled disk divide division do does doesn doesnt domain don double download driver drop dropped dtype due
    duplicate during each either element elements empty enclosed encode encoding encountered end ended endpoint
    enough entry enum environment eof equal errno error errors escape evaluate exceed exceeded exceeds exception
    exclusion execute executed executing execution executor exhausted exist existing exists exit exited expect
    expected expecting expired explicit expression extension external extra fail failed failing fails failure
    failures false fatal fetch few field fields file files filesystem find finished finite first float floating
    footer for forbidden foreign format formatting found frame from full function gateway get getaddrinfo given got
    group handle handshake has hashable have head header heap heartbeat here host how http https identifier idle if
    ignored illegal immutable implemented import in include incompatible incomplete inconsistent incorrect index
    indexer indices inf infer infinity initialize input insert inserted instance instances instead insufficient int
    integer integers integrity internal interpreted interrupted interval into invalid io is isn issue it item items
    iterable iteration iterator its java job join json key keys keyword killed kind known label labels large least
    left len length lengths less level like limit line list listening literal load loading local lock locked log
    login long longer lookup loop lost magic malformed manually many map mapping marked match matches matching math
    max maximum may mean member memory merge message metadata method minimum mismatch missing mode model models
    module modulo month more most multiple must name named names nan ndarray near need needs negative nested network
    never new no node non none nonetype nor not null number numbers numeric object objects obtain occurred of off
    offset old on one only open opening operand operands operation operational operator option or order ordinal
    other out outer output outside over overflow owner packet parameter parameters parent parquet parse parsed
    parser parsing partition pass passed password path pattern peer per perform permission permissions permitted
    pickle pipe please point pool port position positional positive possible precision precondition present primary
    privilege privileges procedure process processing program programming property protocol provide provided put
    python query quota quote quotes raise raised range reach reached read reading readonly real reason received
    record recursion reference referenced references refused refusing rejected relation remaining remote request
    requested require required requires reset resolution resolve resolved resource response result results retries
    retry return returned right role rollback route row rows run running runtime s same saw scalar schema second
    seconds seed select send sensor sent sequence serializable serialization serialize series server service session
    set several shape shapes short should shutdown signal single size slice slices slots slow small smallint
    snapshot socket some source space spark specified specify sql ssl stage start state statement status still
    stopped str stream string strings struct subquery subscriptable such supplied support supported syntax system t
    table tables take taken takes target task taskinstance tasks tcp template temporarily temporary terminated
    terminating test tests text than that the their there these this throttled through time timed timedelta timeout
    times timestamp timezone to together token tokenizing too took transaction tried trigger true truncated try
    trying tuple two type types unable unauthorized unavailable unclosed undeclared undefined under unexpected
    unexpectedly unhandled unhashable unicode unique unknown unpack unreachable unrecognized unresolved unsupported
    unterminated until up update updated upload upstream url usage use used user using utf uuid valid validation
    value values varchar variable varying verify version view violate violated violates violation wait waiting want
    warning was wasn were when where whether which while will with within without worker would writable write
    writing wrong year yet you your zero zone
    """
)
"""The wording of errors from compiled code, databases and other programs, whose source cannot be read."""

DATASET_WORDS = word_set(
    """
    collection database dataset datasets db endpoint entity env environment ext extension feed format layer model
    region resource schema sheet stage stream table tables topic type v version zone
    """
)
"""A setting or a variable that ends in one of these tells datasets apart, where others tell rows apart."""

NAMING_WORDS = DATASET_WORDS | word_set(
    """
    bucket dest destination dir directory dst file filename files folder input location output path paths prefix
    root source src suffix target uri url
    """
)
"""With the words for a whole place."""

COUNTED_WORDS = word_set("attempt batch checkpoint chunk epoch page part partition shard split step try v version")
"""A number after one of these is a counter."""

FILE_WORDS = word_set(
    """
    arrow avro backup bak bin bz cache crc csv dat data db delta duckdb err feather gz gzip h hdf htm html iceberg
    index ipc jpeg jpg json jsonl last log lz manifest md metadata ndjson npy npz orc out output parquet pdf pickle
    pkl png pq shm snap snappy sqlite success svg tar temp temporary tgz tmp tsv txt wal xls xlsx xml xz zip zst zstd
    """
)
"""Suffixes, and what libraries call their files."""
