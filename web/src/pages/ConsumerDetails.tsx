import type { Answers, Dataset } from "../answers";
import { useAnswer } from "../api";
import { DatasetLink } from "../components/links";
import { Badge, causeTitle, When } from "../components/marks";
import { Neighbours } from "../components/Neighbours";
import { Refusal } from "../components/states";
import { address } from "../route";

/** A dashboard has no runs. What its viewers ask is whether they can trust what it reads. */
export function ConsumerDetails({ id, details: { inputs, uses } }: { id: string; details: Answers["job"] }) {
  const columnsOf = (dataset: Dataset) => uses.filter((use) => use.id === dataset.id).flatMap((use) => use.columns);
  return (
    <div className="page">
      <Neighbours title="Reads" id={id} side="up" of={inputs} none="It reads no known dataset.">
        {(item) => "uri" in item && <Source key={item.id} dataset={item} columns={columnsOf(item)} />}
      </Neighbours>
    </div>
  );
}

function Source({ dataset, columns }: { dataset: Dataset; columns: string[] }) {
  const why = useAnswer("why", { name: dataset.uri, at: null, since: null });
  const [cause, version] = [why.data?.causes[0], why.data?.version];
  return (
    <li className="stack tight">
      <div className="row">
        <DatasetLink dataset={dataset} />
        {columns.map((name) => (
          <Badge key={name}>{name}</Badge>
        ))}
        <span className="gap" />
        {version && (
          <small>
            written <When at={version.at} />
          </small>
        )}
      </div>
      <div className="row">
        {cause ? (
          <>
            <Badge tone="bad">{causeTitle(cause)}</Badge>
            <bdi>{cause.name}</bdi>
            <a href={address(["dataset", dataset.id, "why"])}>See the root cause</a>
          </>
        ) : (
          why.data && (
            <small>{version ? "Nothing failed, came late or changed upstream." : "No known run wrote it."}</small>
          )
        )}
        <Refusal of={why.error} />
      </div>
    </li>
  );
}
