import "../styles/graph.css";
import "../styles/map.css";
import { useQuery } from "@tanstack/react-query";
import type { Answers, MapNode } from "../answers";
import { useAnswer } from "../api";
import { Card, PageHead, Table } from "../components/layout";
import { Breakable, DatasetLink } from "../components/links";
import { offsetIn, Pager } from "../components/Pager";
import { Answered, Caveats, Empty, NoLineageYet } from "../components/states";
import { counted, number } from "../format";
import { address } from "../route";
import { place } from "./layout";
import { MapDrawing } from "./MapDrawing";
import { isPipeline, nameOf, PartIcon, pageOf } from "./parts";

export default function MapPage({ query }: { query: URLSearchParams }) {
  const found = useAnswer("map", { dag: query.get("dag"), id: query.get("id"), offset: offsetIn(query) });
  const centre = found.data?.nodes.find((node) => node.is_centre);
  const lead = centre ? (
    <>
      What feeds <bdi className="strong">{centre.name}</bdi>, and what it feeds.
    </>
  ) : (
    "How DAGs and systems feed each other. Choose a DAG to see its tasks and tables."
  );
  return (
    <div className="page wide">
      <PageHead title="Map" lead={lead}>
        {centre && <a href="#/map">Show all DAGs</a>}
        <a href={address(["browse"], { kind: "dag" })}>Find a DAG</a>
      </PageHead>
      <Answered to={found}>{(answer) => <Drawn answer={answer} />}</Answered>
    </div>
  );
}

function Drawn({ answer }: { answer: Answers["map"] }) {
  const placed = useQuery({
    queryKey: ["map drawing", answer],
    queryFn: () => place(answer),
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
  if (!answer.nodes.length && !answer.offset) return <NoLineageYet />;
  if (!answer.nodes.length) {
    return (
      <Empty title="The map ends before this page">
        <a href="#/map">Go to its first page</a>
      </Empty>
    );
  }
  return (
    <>
      <section className="card map" aria-label="Map">
        <Extent answer={answer} />
        <Answered to={placed}>{(drawing) => <MapDrawing placed={drawing} />}</Answered>
      </section>
      <Caveats answer={answer} />
      <div className="stacked handed-over">
        <Feeds answer={answer} />
      </div>
    </>
  );
}

function Extent({ answer: { nodes, offset, next_offset } }: { answer: Answers["map"] }) {
  const counts = useAnswer("list_jobs", { count_by: "kind", limit: 0 }).data?.counts;
  const countOf = (kind: string) => nodes.filter((node) => node.kind === kind).length;
  const allDags = counts?.find((count) => count.value === "dag")?.total ?? 0;
  const dags =
    allDags > countOf("dag")
      ? `${number(countOf("dag"))} of ${counted(allDags, "DAG")}`
      : counted(countOf("dag"), "DAG");
  const hasMore = nodes.some((node) => isPipeline(node) && node.more_up + node.more_down > 0);
  return (
    <Pager back={offset ? 0 : null} backLabel="First" next={next_offset}>
      {dags}
      {countOf("job") > 0 && ` and ${counted(countOf("job"), "other job")}`}
      {hasMore && ". A + counts the neighbours that are not on this page, and leads to them."}
    </Pager>
  );
}

function Feeds({ answer: { nodes, edges } }: { answer: Answers["map"] }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  return (
    <Card title="What is handed over" count={edges.length}>
      <Table of={edges} headings={["From", "To", "Datasets"]} none="No dataset is known to be handed over." page={10}>
        {({ source, target, datasets, total }) => (
          <tr key={`${source} ${target}`}>
            <PartCell node={byId.get(source)} />
            <PartCell node={byId.get(target)} />
            <td>
              <div className="row chips">
                {datasets.map((dataset) => (
                  <DatasetLink key={dataset.id} dataset={dataset} />
                ))}
                {total > datasets.length && (
                  <a className="rest" href={datasetsOf([byId.get(source), byId.get(target)])}>
                    and {number(total - datasets.length)} more
                  </a>
                )}
              </div>
            </td>
          </tr>
        )}
      </Table>
    </Card>
  );
}

/** A list that holds all that goes between two boxes. */
function datasetsOf(ends: (MapNode | undefined)[]) {
  const dag = ends.findLast((node) => node?.kind === "dag");
  if (dag) return address(["browse"], { dag: dag.name });
  return address(["job", ends.find((node) => node?.job)?.job ?? "", "details"]);
}

function PartCell({ node }: { node?: MapNode }) {
  return (
    <td>
      {node && (
        <a className="subject" href={pageOf(node)}>
          <PartIcon node={node} />
          <Breakable name={nameOf(node)} />
        </a>
      )}
    </td>
  );
}
