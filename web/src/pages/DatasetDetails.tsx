import { useState } from "react";
import type { Answers, Dataset } from "../answers";
import { useAnswer } from "../api";
import { Chart } from "../components/Chart";
import { Filter, hasWords } from "../components/controls";
import { Card, List, Table } from "../components/layout";
import { Changes, When } from "../components/marks";
import { Neighbours } from "../components/Neighbours";
import { Answered } from "../components/states";
import { Tags } from "../components/Tags";
import { bytes, counted, moment } from "../format";
import { address } from "../route";

type Details = Answers["dataset"];

const MOST_UNFILTERED = 15;

export function DatasetDetails({ dataset }: { dataset: Dataset }) {
  return (
    <Answered to={useAnswer("dataset", { id: dataset.id })}>
      {(details) => (
        <div className="page columns wide-first">
          <div className="stack">
            <Columns dataset={dataset} columns={details.columns} />
            <Volume versions={details.versions} />
            {details.schemas.length > 0 && <SchemaHistory details={details} />}
          </div>
          <div className="stack">
            <Neighbours
              title="Producers"
              id={dataset.id}
              side="up"
              of={details.producers}
              none="No known job writes it: it is a source."
            />
            <Neighbours
              title="Consumers"
              id={dataset.id}
              side="down"
              of={details.consumers}
              none="No known job or dashboard reads it."
            />
            {details.partitions.length > 0 && (
              <Card
                title="Partitions"
                count={details.partitions.length}
                hint={`of the last ${counted(details.versions.length, "run")}`}
              >
                <List of={details.partitions} page={8}>
                  {({ name, at }) => (
                    <li key={name} className="spread">
                      <bdi className="mono">{name}</bdi>
                      <When at={at} />
                    </li>
                  )}
                </List>
              </Card>
            )}
            {details.other_names.length > 0 && (
              <Card title="Other names" count={details.other_names.length} hint={details.more_names && "and more"}>
                <List of={details.other_names} page={8}>
                  {(name) => (
                    <li key={name} className="mono">
                      {name}
                    </li>
                  )}
                </List>
              </Card>
            )}
          </div>
        </div>
      )}
    </Answered>
  );
}

function Columns({ dataset, columns }: { dataset: Dataset; columns: Details["columns"] }) {
  const [text, setText] = useState("");
  const matching = columns.filter((column) => hasWords(column.name, text));
  const filter = columns.length > MOST_UNFILTERED && <Filter label="Filter columns" value={text} onChange={setText} />;
  const none = columns.length ? "No column has these words." : "No run has reported its columns.";
  return (
    <Card title="Columns" count={columns.length} hint={filter}>
      <Table of={matching} headings={["Name", "Type", "Tags", ">Follow"]} none={none}>
        {({ name, type, description, tags }) => (
          <tr key={name}>
            <td>
              <bdi className="strong">{name}</bdi>
              {description && <p className="quiet">{description}</p>}
            </td>
            <td className="mono quiet">{type}</td>
            <td>
              <Tags of={tags} dataset={dataset} column={name} />
            </td>
            <td className="end actions">
              <a href={address(["dataset", dataset.id], { column: name })}>Path</a>
              <a href={address(["dataset", dataset.id, "impact"], { column: name })}>Impact</a>
            </td>
          </tr>
        )}
      </Table>
    </Card>
  );
}

function Volume({ versions }: { versions: Details["versions"] }) {
  const measure = versions.some((each) => each.rows !== null) ? "rows" : "size";
  const bars = versions.toReversed().flatMap((each) => {
    const value = each[measure];
    return value === null ? [] : [{ value, label: moment(each.at) }];
  });
  return (
    <Card title="Volume" hint={bars.length > 0 && `written by each of the last ${counted(bars.length, "run")}`}>
      {bars.length ? (
        <Chart title="Volume" bars={bars} format={measure === "rows" ? (rows) => counted(rows, "row") : bytes} />
      ) : (
        <p className="none">{whyNoVolume(versions.length)}</p>
      )}
    </Card>
  );
}

function whyNoVolume(runs: number) {
  if (!runs) return "No known run has written it, so there is nothing to chart.";
  const writers = runs === 1 ? "The run that wrote it" : `The last ${runs} runs that wrote it`;
  return `${writers} reported no row count or size. Contrail takes those from a library that gives them, and never queries your data to count.`;
}

function SchemaHistory({ details: { schemas, more_schemas } }: { details: Details }) {
  return (
    <Card title="Schema history" hint={more_schemas && "only the latest changes"}>
      <List of={schemas}>
        {({ from, change, columns }) => (
          <li key={from} className="spread">
            {change ? <Changes of={change} /> : <span>First seen, with {counted(columns, "column")}</span>}
            <time dateTime={from}>{moment(from)}</time>
          </li>
        )}
      </List>
    </Card>
  );
}
