// This follows view/search_terms.py, and a test holds the two to the same results.
const QUOTED = `(?:"[^"]*"|'[^']*')`;
const VALUE = String.raw`(?:${QUOTED}|(?<=[,:\[(])\s+|\s+(?=[\[\])]|(?:scalar|shape|values?)\b)|\S)*`;
const TERM = new RegExp(String.raw`attr:[^\s=]+\s*=\s*${VALUE}|/.+?/(?=\s|$)|\S+`, "gis");
const ITEM = new RegExp(String.raw`b?(${QUOTED})|([^\s,:\[\]()"']+)`, "g");
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/;
const OTHER_NAMES = new Map(
  Object.entries({ dt_float: "float32", dt_double: "float64", dt_half: "float16", none: "?" }),
);
const PRINTED_DIGITS = 1e-5;

export function termsOf(text: string): string[] {
  return text.match(TERM) ?? [];
}

export function isRegex(term: string): boolean {
  return /^\/.+\/$/s.test(term);
}

export function valueFits(typed: string, printed: string, loosely: boolean): boolean {
  const [wanted, whole] = [itemsOf(typed), itemsOf(printed)];
  const isTensor = printed.includes(": ") && !/^["[]/.test(printed);
  const held = isTensor ? itemsOf(printed.slice(printed.indexOf(": ") + 2)) : whole;
  const isAll = (items: string[]) => items.length === wanted.length && items.every((item, i) => same(wanted[i], item));
  if (isAll(whole) || isAll(held)) return true;
  const [word = ""] = wanted;
  if (wanted.length !== 1 || /^[[(]/.test(typed)) return false;
  if (!loosely || NUMBER.test(word)) return held.some((item) => same(word, item));
  const start = new RegExp(`(?<![a-z])${word.replace(/[^\w\s]/g, "\\$&")}`);
  return whole.some((item) => start.test(item));
}

function itemsOf(text: string): string[] {
  return [...text.toLowerCase().matchAll(ITEM)].map(([, quoted, word = ""]) => quoted?.slice(1, -1) ?? usualName(word));
}

function usualName(typed: string): string {
  const word = /^(dt_|tf\.|np\.)/.test(typed) ? typed.replace(/^(tf|np)\.|(?<=\w)_ref$/g, "") : typed;
  return OTHER_NAMES.get(word) ?? word.replace(/^dt_/, "");
}

function same(first = "", second = ""): boolean {
  if (first === second || !NUMBER.test(first) || !NUMBER.test(second)) return first === second;
  const [one, other] = [Number(first), Number(second)];
  const isClose = Math.abs(one - other) <= PRINTED_DIGITS * Math.max(Math.abs(one), Math.abs(other));
  return one === other || (!(Number.isInteger(one) && Number.isInteger(other)) && isClose);
}
