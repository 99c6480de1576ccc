// Numbers, times and lists as text.

/** Most figures repeat, and Intl is slow for tens of thousands of rows. */
function numbers(options) {
  const [format, seen] = [new Intl.NumberFormat("en", options), new Map()];
  return (value) => seen.get(value) ?? seen.set(value, format.format(value)).get(value);
}

export const decimal = numbers({ maximumFractionDigits: 1 });
export const count = numbers({ maximumFractionDigits: 3 });
export const money = numbers({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const price = numbers({ minimumFractionDigits: 2, maximumFractionDigits: 4 });
export const percent = (value) => `${Math.round(value)}%`;
export const watts = (value) => (value < 10000 ? `${count(Math.round(value))} W` : `${decimal(value / 1000)} kW`);
export const cores = (millis) => (millis < 1000 ? count : decimal)(millis / 1000);
export const mebibytes = (value) => bytes(value * 2 ** 20);
export const spaced = (value) => value.replaceAll("_", " ");
export const plural = (value, noun) => `${decimal(value)} ${noun}${value === 1 ? "" : "s"}`;
/** A time may come from an annotation, and then be any text. */
export const when = (time) => new Date(time).toJSON()?.slice(0, 16).replace("T", " ").concat(" UTC") ?? time;

export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 5);
  return `${decimal(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/** In the row's `unit`. */
export function amount(value, { unit }) {
  if (unit === "bytes") return bytes(value);
  return unit === "cores" ? `${count(value)} core${value === 1 ? "" : "s"}` : count(value);
}

export function plain(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return count(value);
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.join(", ");
  return Object.entries(value)
    .map(([name, many]) => `${many ?? "unknown"} x ${name}`)
    .join(", ");
}

const UNITS = [
  [/_bytes$/, bytes],
  [/_mib$/, mebibytes],
  [/_millis$/, (value) => amount(value / 1000, { unit: "cores" })],
  [/_percent$/, percent],
  [/_watts$/, watts],
  [/_celsius$/, (value) => `${value} \u00B0C`],
];

/** Any field of a row, as a label and a value. The unit moves from its name to its value. */
export function field(name, row) {
  const value = row[name];
  if (typeof value !== "number") return [spaced(name), plain(value)];
  const [ending, show] = UNITS.find(([ending]) => ending.test(name)) ?? [];
  if (show) return [spaced(name.replace(ending, "")), show(value)];
  if (name === "percent") return ["full", percent(value)];
  return [spaced(name), name === "size" ? bytes(value) : amount(value, row)];
}
