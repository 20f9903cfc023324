import { obtain } from "../../layout/cells";
import type { VariableRow } from "../../protocol";

/** Folders start open, level by level, while no more lines than this show. */
const MOST_LINES_AT_START = 40;
/** An object-based checkpoint ends the key of every variable with this. */
const VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE";

export interface Folder {
  /** With a slash at its end. */
  path: string;
  count: number;
  size: number;
  children: Map<string, Folder | VariableRow>;
}

export type TreeLine = { label: string; depth: number } & ({ row: VariableRow } | { folder: Folder; open: boolean });

const isFolder = (entry: Folder | VariableRow): entry is Folder => "children" in entry;

export function treeOf(rows: VariableRow[]): Folder {
  const folderAt = (path: string): Folder => ({ path, count: 0, size: 0, children: new Map() });
  const [root, names] = [folderAt(""), new Set(rows.map((row) => row.name))];
  const { compare } = new Intl.Collator("en", { numeric: true });
  for (const row of rows.toSorted((a, b) => compare(a.name, b.name))) {
    const short = row.name.endsWith(VALUE_SUFFIX) ? row.name.slice(0, -VALUE_SUFFIX.length) : row.name;
    const parts = (names.has(short) ? row.name : short).split("/");
    let folder = root;
    for (const part of parts.slice(0, -1)) {
      const path = `${folder.path}${part}/`;
      folder = obtain(folder.children, `${part}/`, () => folderAt(path)) as Folder;
      folder.count++;
      folder.size += row.size ?? 0;
    }
    folder.children.set(parts.at(-1) ?? "", row);
  }
  return root;
}

/** A folder with one child is shown as that child. `toggled` are the folders that are not as they started. */
export function treeLines(root: Folder, toggled: Set<string>): TreeLine[] {
  let openDepth = 0;
  for (let [level, count] = [[root], root.children.size]; level.length > 0; openDepth++) {
    level = level.flatMap((folder) => childrenOf(folder).map(([, entry]) => entry)).filter(isFolder);
    count += level.reduce((sum, folder) => sum + folder.children.size, 0);
    if (count > MOST_LINES_AT_START) break;
  }
  const lines: TreeLine[] = [];
  const below = (folder: Folder, depth: number) =>
    childrenOf(folder)
      .map((child) => ({ child, depth }))
      .reverse();
  const waiting = below(root, 0);
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const [[label, entry], depth] = [next.child, next.depth];
    if (!isFolder(entry)) lines.push({ label, depth, row: entry });
    else {
      const open = depth < openDepth !== toggled.has(entry.path);
      lines.push({ label, depth, folder: entry, open });
      if (open) for (const each of below(entry, depth + 1)) waiting.push(each);
    }
  }
  return lines;
}

function childrenOf(folder: Folder): Array<[string, Folder | VariableRow]> {
  return [...folder.children].map(([label, entry]) => {
    while (isFolder(entry) && entry.children.size === 1) {
      for (const [name, only] of entry.children) [label, entry] = [label + name, only];
    }
    return [label, entry];
  });
}
