/** Place the map from left to right: the sources first. */

import ELK, { type ElkNode, type ElkPoint } from "elkjs/lib/elk-api";
import workerUrl from "elkjs/lib/elk-worker.min.js?url";
import type { Answers, MapEdge, MapNode } from "../answers";
import { nameOf } from "./parts";

export type Placed = {
  nodes: (MapNode & { x: number; y: number; width: number })[];
  edges: (MapEdge & { points: ElkPoint[] })[];
  width: number;
  height: number;
};

export const BOX_HEIGHT = 52;
/** For the icon and the padding, and for an average letter of the name. */
const [AROUND_NAME, LETTER] = [44, 7];

function widthOf(node: MapNode) {
  const forCaption = node.failed && node.unseen ? 190 : 156;
  return Math.min(Math.max(AROUND_NAME + LETTER * nameOf(node).length, forCaption), 250);
}

/** Beyond this, a thorough layout takes seconds. */
const MOST_TIDY_EDGES = 150;
const OPTIONS = {
  "elk.algorithm": "layered",
  "elk.direction": "RIGHT",
  "elk.separateConnectedComponents": "false",
  "elk.edgeRouting": "POLYLINE",
  "elk.padding": "[top=8,left=28,bottom=8,right=28]",
  "elk.spacing.nodeNode": "10",
  "elk.spacing.edgeNode": "10",
  "elk.spacing.edgeEdge": "6",
  "elk.layered.spacing.nodeNodeBetweenLayers": "48",
  "elk.layered.edgeRouting.polyline.slopedEdgeZoneWidth": "0",
  "elk.layered.mergeEdges": "true",
  "elk.layered.nodePlacement.bk.fixedAlignment": "BALANCED",
};

const elk = new ELK({ workerUrl });

export async function place({ nodes, edges }: Answers["map"]): Promise<Placed> {
  const isTidy = edges.length <= MOST_TIDY_EDGES;
  const placed = await elk.layout({
    id: "root",
    layoutOptions: {
      ...OPTIONS,
      "elk.layered.thoroughness": isTidy ? "10" : "1",
    },
    children: nodes.map((node) => ({
      id: node.id,
      width: widthOf(node),
      height: BOX_HEIGHT,
      layoutOptions: {
        "elk.alignment": "LEFT",
        "elk.layered.layering.layerConstraint": node.kind === "source" ? "FIRST" : "NONE",
      },
    })),
    edges: edges.map((edge, position) => ({ id: `e${position}`, sources: [edge.source], targets: [edge.target] })),
  } as ElkNode);
  const boxes = new Map(placed.children?.map((box) => [box.id, box]));
  const routes = new Map(placed.edges?.map((edge) => [edge.id, edge.sections ?? []]));
  return {
    width: placed.width ?? 0,
    height: placed.height ?? 0,
    // In reading order, which the Tab key follows.
    nodes: nodes
      .map((node) => ({ ...node, width: widthOf(node), x: boxes.get(node.id)?.x ?? 0, y: boxes.get(node.id)?.y ?? 0 }))
      .sort((a, b) => a.x - b.x || a.y - b.y),
    edges: edges.map((edge, position) => {
      const sections = routes.get(`e${position}`) ?? [];
      return {
        ...edge,
        points: sections.flatMap((part) => [part.startPoint, ...(part.bendPoints ?? []), part.endPoint]),
      };
    }),
  };
}
