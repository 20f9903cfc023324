import type { LocateQuery, Options, PictureIndex, RecordedOutcome, SearchQuery, SnapshotPart } from "../protocol";
import { Names } from "./names";
import { hasRegex, search } from "./search";
import { messageOf, type RequestName, requestKey } from "./source";

/** The parts of a snapshot, unpacked. It answers what was recorded, and searches and locates by itself. */
export class Recording {
  private readonly names: Names | undefined;
  private readonly pictures: PictureIndex[];

  constructor(private readonly parts: SnapshotPart[]) {
    const index = parts.find((part) => part.index)?.index;
    this.names = index ? new Names(index) : undefined;
    this.pictures = parts.flatMap((part) => part.pictures);
  }

  get isEmpty(): boolean {
    return !this.names;
  }

  has(options: Options): boolean {
    return this.pictureOf(options) !== undefined;
  }

  outcome(name: RequestName, query: object): RecordedOutcome | undefined {
    const { names } = this;
    if (!names) return undefined;
    if (name === "search" && "text" in query) return searchOutcome(names, query as SearchQuery);
    if (name === "locate") return this.locate(names, query as LocateQuery);
    const plain: Record<string, unknown> = { ...query };
    if ("options" in query) plain.options = this.plain(query.options as Options);
    else if ("path" in query) plain.path = names.find(String(query.path))?.path;
    const key = requestKey(name, plain);
    const recorded = this.parts.find((part) => part.outcomes[key])?.outcomes[key];
    return recorded ?? (name === "last_run" ? { reply: { status: null }, partial: true } : undefined);
  }

  /** Without the roles that no node has, as the options were recorded. */
  private plain(options: Options): Options {
    return { ...options, roles: this.names?.index.roles.filter((role) => options.roles.includes(role)) ?? [] };
  }

  private pictureOf(options: Options): PictureIndex | undefined {
    const key = requestKey("", this.plain(options));
    return this.pictures.find((picture) => requestKey("", picture.options) === key);
  }

  private locate(names: Names, query: LocateQuery): RecordedOutcome | undefined {
    const picture = this.pictureOf(query.options);
    if (!picture) return undefined;
    const positions = new Map(picture.scopes);
    const locateScope = (path: string) => picture.spots[positions.get(path) ?? -1];
    const nodes = query.nodes.map((path) => {
      const node = names.find(path);
      const spot = node ? picture.spots[picture.nodes[node.position] ?? -1] : locateScope(path);
      return node && spot && "box" in spot ? { ...spot, node: node.path } : spot;
    });
    const scopes = query.scopes.map(locateScope);
    // A path that is unknown here may lie at a call site that was not recorded.
    const partial = [...nodes, ...scopes].includes(undefined);
    return { reply: { nodes: nodes.map((spot) => spot ?? null), scopes: scopes.map((spot) => spot ?? null) }, partial };
  }
}

function searchOutcome(names: Names, query: SearchQuery): RecordedOutcome {
  try {
    // The two languages' regular expressions differ in corners.
    return { reply: search(names, query), partial: hasRegex(query.text) && /\\[AZ]|\{,|\(\?[^:=!i]/.test(query.text) };
  } catch (error) {
    return { error: messageOf(error), partial: true };
  }
}
