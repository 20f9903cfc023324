import type { InstanceIndex, NameIndex, SearchHit, SearchQuery, SearchResult } from "../protocol";
import { type Names, splitPort } from "./names";
import { isRegex, termsOf, valueFits } from "./search-terms";

// This follows view/search.py step by step, and a test holds the two to the same results.
const FIRST_HITS = 50;
const FIELD = /^(op|attr|device|name):(.+)$/is;

type Rank = [unused: number, fit: number, outsideModel: number, length: number];
type Ranked = [Rank, SearchHit];

const byRank = ([a]: [Rank, unknown], [b]: [Rank, unknown]) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2] || a[3] - b[3];
const lengthOf = (text: string) => [...text].length;

export function search(names: Names, { text: typed, most = FIRST_HITS }: SearchQuery): SearchResult {
  const text = unquoted(typed);
  if (!text.trim()) return { hits: [], total: 0 };
  const wanted = splitPort(text.toLowerCase())[0].replace(/\/$/, "");
  const places = names.index.places.filter((each) => each.searched);
  const tests = termsOf(text).map((term) => {
    const exact = places.map((place) => termTest(names.index, place, term, false));
    const isFound = places.some((place, i) => place.names.some((_, node) => exact[i]?.(node)));
    return isFound ? exact : places.map((place) => termTest(names.index, place, term, true));
  });
  const ranked: Ranked[] = [];
  let total = 0;
  for (const [i, place] of places.entries()) {
    const nodes = [...place.names.keys()].filter((node) => tests.every((fits) => fits[i]?.(node)));
    total += nodes.length;
    ranked.push(...rankedHits(names, place, nodes, wanted, most));
  }
  const hits = [...exactHit(names, text), ...ranked.sort(byRank).map(([, hit]) => hit)];
  const distinct = [...new Map(hits.map((hit) => [`${hit.is_scope}${hit.path}`, hit])).values()].slice(0, most);
  return { hits: distinct, total: Math.max(total, distinct.length) };
}

const unquoted = (text: string) => text.trim().replace(/^(['"])(.*)\1$/, "$2");

export function hasRegex(text: string): boolean {
  return termsOf(unquoted(text)).some((term) => isRegex(term.replace(/^name:/i, "")));
}

function regexTest(place: InstanceIndex, text: string): (node: number) => boolean {
  // Python's way to ignore case is the one piece of its syntax that people often use and JavaScript lacks.
  const source = text.slice(1, -1).replace(/^\(\?i\)/, "");
  try {
    // Only the `u` mode counts wide characters as Python does, but it refuses escapes that Python allows.
    const isWide = place.names.some((name) => /[\u{10000}-\u{10ffff}]/u.test(name));
    const pattern = new RegExp(source, (text.startsWith("/(?i)") ? "i" : "") + (isWide ? "u" : ""));
    return (node) => pattern.test(place.names[node] ?? "");
  } catch {
    throw new Error("That is not a regular expression.");
  }
}

function termTest(index: NameIndex, place: InstanceIndex, term: string, loosely: boolean): (node: number) => boolean {
  const [, typedField = "", value = term] = term.match(FIELD) ?? [];
  const [field, lower] = [typedField.toLowerCase(), value.toLowerCase()];
  const opTypes = [...new Set(place.ops)];
  const opsWith = (part: string) => opTypes.filter((op) => op.toLowerCase().includes(part));
  const hasOp = (ops: string[]) => (node: number) => ops.includes(place.ops[node] ?? "");
  if (isRegex(value) && ["", "name"].includes(field)) return regexTest(place, value);
  if (field === "device") return (node) => (place.devices[node] ?? "").toLowerCase().includes(lower);
  if (field === "attr") return attrTest(index, place, value, loosely);
  if (field === "op") return hasOp(loosely ? opsWith(lower) : opTypes.filter((op) => op.toLowerCase() === lower));
  const wanted = splitPort(lower)[0].replace(/^\^/, "");
  const fitsOp = hasOp(field ? [] : opsWith(wanted));
  return (node) => (place.names[node] ?? "").toLowerCase().includes(wanted) || fitsOp(node);
}

function attrTest(index: NameIndex, place: InstanceIndex, term: string, loosely: boolean): (node: number) => boolean {
  const [typedKey = "", ...rest] = term.split("=");
  const [key, typed] = [typedKey.trim(), rest.join("=").trim()];
  const fits = (attr: number) => {
    const [name = "", value = null] = index.attrs[attr] ?? [];
    const isKey = loosely ? name.toLowerCase() === key.toLowerCase() : name === key;
    return isKey && (rest.length === 0 || (value !== null && valueFits(typed, value, loosely)));
  };
  return (node) => (place.attrs[node] ?? []).some(fits);
}

function rankedHits(names: Names, place: InstanceIndex, nodes: number[], wanted: string, most: number): Ranked[] {
  const unused = Number(place.prefix.startsWith(":"));
  const entries = nodes.map((node): [Rank, { name: string; op: string }] => {
    const [name = "", op = ""] = [place.names[node], place.ops[node]];
    const lower = name.toLowerCase();
    const fit = lower === wanted ? 0 : lower.endsWith(`/${wanted}`) ? 1 : op.toLowerCase() === wanted ? 2 : 3;
    return [[unused, fit, Number(place.outside_model[node]), lengthOf(place.prefix + lower)], { name, op }];
  });
  const ranked: Ranked[] = [];
  const scopes = new Set<string>();
  for (const [rank, { name, op }] of entries.sort(byRank).slice(0, most)) {
    ranked.push([rank, { path: place.prefix + name, op, is_scope: false }]);
    const start = `/${name.toLowerCase()}`.indexOf(`/${wanted}/`);
    const path = place.prefix + name.slice(0, start + wanted.length);
    if (start < 0 || scopes.has(path) || names.node(path)) continue;
    scopes.add(path);
    ranked.push([[unused, Number(start > 0), rank[2], lengthOf(path)], { path, op: "", is_scope: true }]);
  }
  return ranked;
}

function exactHit(names: Names, text: string): SearchHit[] {
  const [bare, port] = names.node(text) ? [text, null] : splitPort(text);
  const node = names.node(bare);
  if (!node) return [];
  return [{ path: port && port < node.outputs ? text : bare, op: node.op, is_scope: false }];
}
