/** Place the graph left to right, with each DAG's tasks in one box. ELK does it in a worker. */

import type { Edge, Node } from "@xyflow/react";
import ELK, { type ElkNode, type ElkPoint } from "elkjs/lib/elk-api";
import workerUrl from "elkjs/lib/elk-worker.min.js?url";
import type { Answers, GraphColumn, GraphDataset, GraphEdge, GraphJob } from "../answers";
import { labelsFor } from "../components/labels";
import { shortPlace } from "../format";

/** `shown` counts the node's edges on each side. `isFull` says that the graph has had to leave nodes out. */
export type Marks = {
  name: string;
  isRoot: boolean;
  isDimmed: boolean;
  isFull: boolean;
  shown: { up: number; down: number };
};
export type DatasetNode = Node<Marks & { dataset: GraphDataset; isOpen: boolean; rows: GraphColumn[] }, "dataset">;
export type JobNode = Node<Marks & { job: GraphJob }, "job">;
export type DagNode = Node<{ dag: string }, "dag">;
export type RouteEdge = Edge<Pick<GraphEdge, keyof GraphEdge> & { points: ElkPoint[]; isDimmed: boolean }, "route">;
export type Drawing = { nodes: (DatasetNode | JobNode | DagNode)[]; edges: RouteEdge[]; width: number; height: number };

// These agree with graph.css.
const HEAD = 52;
const ROW = 24;
export const MOST_ROWS = 10;
const FILTER = 30;
const ROWS_PADDING = 9;

const SPACING = {
  "elk.spacing.nodeNode": "22",
  "elk.spacing.edgeNode": "18",
  "elk.layered.spacing.nodeNodeBetweenLayers": "56",
  "elk.layered.spacing.edgeNodeBetweenLayers": "30",
};
const TIDY = { "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX" };
const QUICK = { "elk.layered.thoroughness": "1" };
/** Beyond this, a tidy layout takes seconds. */
const MOST_TIDY_EDGES = 80;
const OPTIONS = {
  ...SPACING,
  "elk.algorithm": "layered",
  "elk.direction": "RIGHT",
  "elk.hierarchyHandling": "INCLUDE_CHILDREN",
  "elk.json.edgeCoords": "ROOT",
  "elk.json.shapeCoords": "ROOT",
  "elk.padding": "[top=0,left=0,bottom=0,right=0]",
};

const FONT = getComputedStyle(document.body).fontFamily;

const elk = new ELK({ workerUrl });
const ruler = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;

export async function draw(graph: Answers["neighbourhood"], toggled: string[]): Promise<Drawing> {
  await document.fonts.ready;
  const isLit = graph.datasets.some((dataset) => dataset.lit);
  const label = labelsFor(graph.datasets);
  const [into, from] = [
    Map.groupBy(graph.edges, (edge) => edge.target),
    Map.groupBy(graph.edges, (edge) => edge.source),
  ];
  const marks = ({ id, lit }: GraphDataset | GraphJob, name: string): Marks => ({
    name,
    isRoot: id === graph.root,
    isDimmed: isLit && !lit,
    isFull: graph.truncated,
    shown: { up: into.get(id)?.length ?? 0, down: from.get(id)?.length ?? 0 },
  });
  const position = { x: 0, y: 0 };
  const nodes: Drawing["nodes"] = [
    ...graph.datasets.map((dataset): DatasetNode => {
      const isOpen = toggled.includes(dataset.id) !== (dataset.id === graph.root);
      const rows = dataset.columns.filter((column) => isOpen || column.lit);
      const filter = rows.length > MOST_ROWS ? FILTER : 0;
      const height = HEAD + filter + (rows.length && Math.min(rows.length, MOST_ROWS + 0.5) * ROW + ROWS_PADDING);
      const width = widthFor(label(dataset), shortPlace(dataset), dataset.column_count ? 104 : 54);
      return {
        id: dataset.id,
        type: "dataset",
        position,
        width,
        height,
        data: { dataset, isOpen, rows, ...marks(dataset, label(dataset)) },
      };
    }),
    ...graph.jobs.map((job): JobNode => {
      const width = widthFor(job.task ?? job.name, "0000-00-00 00:00 UTC", job.state ? 82 : 56);
      return {
        id: job.id,
        type: "job",
        position,
        width,
        height: HEAD,
        data: { job, ...marks(job, job.task ?? job.name) },
      };
    }),
  ];
  const dags = dagsOf(graph);
  const effort = graph.edges.length > MOST_TIDY_EDGES ? QUICK : TIDY;
  const boxes = (dag?: string) => nodes.filter((node) => dags.get(node.id) === dag).map(box);
  const groups = [...new Set(dags.values())].map((dag) => ({
    id: `dag:${dag}`,
    children: boxes(dag),
    layoutOptions: { ...SPACING, ...effort, "elk.padding": "[top=38,left=12,bottom=16,right=12]" },
  }));
  const placed = await elk.layout({
    id: "root",
    layoutOptions: { ...OPTIONS, ...effort },
    children: [...groups, ...boxes()],
    edges: graph.edges.map((edge) => ({
      id: edgeId(edge),
      sources: [`${edge.source}:out`],
      targets: [`${edge.target}:in`],
    })),
  } as ElkNode);

  const places = new Map(
    placed.children?.flatMap((child) => [child, ...(child.children ?? [])]).map((each) => [each.id, each]),
  );
  const at = (id: string) => ({ x: places.get(id)?.x ?? 0, y: places.get(id)?.y ?? 0 });
  const names = new Map([...graph.datasets, ...graph.jobs].map((node) => [node.id, node.name]));
  const routes = new Map(placed.edges?.map((edge) => [edge.id, edge.sections ?? []]));
  return {
    width: placed.width ?? 0,
    height: placed.height ?? 0,
    nodes: [
      ...groups.map(({ id }): DagNode => {
        const { width, height } = places.get(id) ?? {};
        return { id, type: "dag", position: at(id), width, height, zIndex: -1, data: { dag: id.slice("dag:".length) } };
      }),
      // In reading order, which the Tab key follows.
      ...nodes
        .map((node) => ({ ...node, position: at(node.id) }))
        .sort((a, b) => a.position.x - b.position.x || a.position.y - b.position.y),
    ],
    edges: graph.edges
      .toSorted((a, b) => Number(a.lit) - Number(b.lit))
      .map((edge): RouteEdge => {
        const points = routes
          .get(edgeId(edge))
          ?.flatMap((part) => [part.startPoint, ...(part.bendPoints ?? []), part.endPoint]);
        const ariaLabel = `${names.get(edge.source)} to ${names.get(edge.target)}, ${edge.evidence}${edge.possible ? ", possibly on the path" : ""}`;
        const data = { ...edge, points: points ?? [], isDimmed: isLit && !edge.lit };
        return { id: edgeId(edge), type: "route", ariaLabel, source: edge.source, target: edge.target, data };
      }),
  };
}

const edgeId = (edge: GraphEdge) => `${edge.source}-${edge.target}`;

/** Wide enough for a name and the small line below it, beside `around` pixels of icons and padding. */
function widthFor(name: string, below: string, around: number) {
  const measure = (text: string, font: string) => {
    ruler.font = `${font} ${FONT}`;
    return Math.ceil(ruler.measureText(text).width);
  };
  return Math.min(Math.max(around + Math.max(measure(name, "600 13px"), measure(below, "11px")), 140), 340);
}

/** Edges meet a node beside its name, however many columns hang below. */
function box({ id, width = 0, height }: Node): ElkNode {
  const port = (name: string, x: number, side: string) => ({
    id: `${id}:${name}`,
    x,
    y: HEAD / 2,
    layoutOptions: { "elk.port.side": side },
  });
  return {
    id,
    width,
    height,
    ports: [port("in", 0, "WEST"), port("out", width, "EAST")],
    layoutOptions: { "elk.portConstraints": "FIXED_POS", "elk.alignment": "LEFT" },
  };
}

/** The DAG whose box each node is in. A dataset that one DAG hands from task to task stays inside it. */
function dagsOf({ jobs, datasets, edges }: Answers["neighbourhood"]): Map<string, string> {
  const dags = new Map(jobs.flatMap((job) => (job.dag === null ? [] : [[job.id, job.dag] as const])));
  for (const { id } of datasets) {
    const [dag, ...others] = new Set(edges.filter((edge) => edge.target === id).map((edge) => dags.get(edge.source)));
    if (dag && !others.length && edges.some((edge) => edge.source === id && dags.get(edge.target) === dag))
      dags.set(id, dag);
  }
  return dags;
}
