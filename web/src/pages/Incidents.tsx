import { BellOff, CircleCheck, History } from "lucide-react";
import { airflowLink } from "../airflow";
import type { Answers, Incident, IncidentSymptom } from "../answers";
import { useAnswer } from "../api";
import { Card, List, PageHead } from "../components/layout";
import { OutLink } from "../components/links";
import { Badge, Owners, When } from "../components/marks";
import { Reaches } from "../components/Reaches";
import { Answered, Caveats, Empty, NoLineageYet } from "../components/states";
import { counted, duration, moment, number } from "../format";
import { address } from "../route";

const REFRESH_MS = 30_000;
const AT_FIRST = 100;
/** The most that the server gives. */
const MOST = 1000;
const MOST_SYMPTOMS = 100;

export function Incidents({ query }: { query: URLSearchParams }) {
  const past = query.has("past");
  const limit = query.has("more") ? MOST : AT_FIRST;
  const found = useAnswer("incidents", { past, limit }, { refetchInterval: REFRESH_MS });
  return (
    <div className="page">
      <PageHead title="Incidents" lead="Each cause of trouble, with all that it reaches.">
        <nav className="segments" aria-label="Which incidents">
          <a href="#/incidents" aria-current={!past || undefined}>
            Open <span className="total">{found.data && number(found.data.open)}</span>
          </a>
          <a href={address(["incidents"], { past: "1" })} aria-current={past || undefined}>
            Past
          </a>
        </nav>
      </PageHead>
      <Answered to={found}>
        {(answer) => {
          const listed = past ? answer.past : answer.incidents;
          const isCut = past ? answer.truncated && listed.length === limit : answer.open > limit;
          return (
            <>
              {listed.length ? (
                <Card title={past ? "Cleared" : "Open"} count={past ? listed.length : answer.open}>
                  <List of={listed}>{(each) => <Entry key={each.id + each.since} incident={each} />}</List>
                </Card>
              ) : (
                <NoIncident answer={answer} past={past} />
              )}
              {isCut && (
                <p className="quiet">
                  These are the latest {number(limit)}.{" "}
                  {limit < MOST && <a href={address(["incidents"], { more: "1" }, query)}>Show up to {number(MOST)}</a>}
                </p>
              )}
              <Caveats answer={{ limited: answer.limited }} />
            </>
          );
        }}
      </Answered>
    </div>
  );
}

function NoIncident({ answer, past }: { answer: Answers["incidents"]; past: boolean }) {
  if (past) {
    return (
      <Empty title="No incident has cleared yet" icon={History}>
        <p>Those that Contrail sees clear are kept here for 400 days.</p>
      </Empty>
    );
  }
  if (!answer.last_heard) return <NoLineageYet />;
  return (
    <Empty
      title={answer.limited ? "No open incident in your DAGs" : "No open incident"}
      icon={CircleCheck}
      tone={answer.limited ? undefined : "good"}
    >
      <p>
        The last run reported <When at={answer.last_heard} />.
      </p>
    </Empty>
  );
}

function Entry({ incident }: { incident: Incident }) {
  const { cleared_at, since, symptoms, muted, muted_until } = incident;
  return (
    <li className="stack tight incident">
      <div className="row">
        <Badge tone={cleared_at ? "plain" : "bad"}>{incident.kind.replaceAll("_", " ")}</Badge>
        <a className="subject" href={pageOf(incident)}>
          <bdi>{incident.title}</bdi>
        </a>
        <When at={since} />
        {cleared_at && (
          <small title={`Cleared at ${moment(cleared_at)}`}>
            lasted {duration(Math.max(Date.parse(cleared_at) - Date.parse(since), 0) / 1000)}
          </small>
        )}
        {muted && (
          <Badge>
            <BellOff />
            muted{muted_until && ` until ${moment(muted_until)}`}
          </Badge>
        )}
        <span className="gap" />
        <OutLink to={airflowLink(incident.log_url)}>Log</OutLink>
        <code title="The incident's id, for contrail alerts mute">{incident.id}</code>
      </div>
      <p>{incident.evidence}</p>
      {incident.subject && <Reaches {...incident} isLowerBound={incident.has_gaps || incident.truncated} />}
      {symptoms.length > 0 && (
        <details>
          <summary>
            {symptoms.length === MOST_SYMPTOMS && "The first "}
            {counted(symptoms.length, "symptom")}
          </summary>
          <ul>
            {symptoms.map((each) => (
              <li key={each.kind + each.subject?.id}>
                <a href={pageOf(each)}>{each.name}</a> <small>{each.evidence}</small>
              </li>
            ))}
          </ul>
        </details>
      )}
      <Owners of={incident.owners} />
    </li>
  );
}

const pageOf = ({ subject }: Incident | IncidentSymptom) =>
  subject ? address([subject.kind, subject.id, subject.kind === "job" ? "details" : "why"]) : undefined;
