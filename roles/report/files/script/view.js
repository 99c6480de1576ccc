// What the reader has chosen. All of it is in the address, as in `#gpus?node=a100-1&gpus.page=2`.

export const SEARCH = "q";
export const FINDING = "finding";
/** The fields by whose exact value the rows can be filtered. */
export const FILTERS = [
  FINDING,
  "cluster",
  "site",
  "tenant",
  "namespace",
  "node",
  "pod",
  "flavor",
  "provider",
  "addon",
  "model",
];

/** `section` is the one that is being read, and empty at the top. */
export const view = { section: "", choices: new URLSearchParams() };

export const chosen = (name) => view.choices.get(name);
export const filters = () => FILTERS.filter(chosen).map((name) => [name, chosen(name)]);
export const words = () => (chosen(SEARCH) ?? "").toLowerCase().split(/\s+/).filter(Boolean);
/** A cluster has totals of its own, so choosing one does not count. */
export const isNarrowed = () => words().length > 0 || filters().some(([name]) => name !== "cluster");
export const inCluster = (rows) => {
  const cluster = chosen("cluster");
  return cluster ? rows.filter((row) => row.cluster === cluster) : rows;
};

export function readAddress() {
  const [section, ...query] = location.hash.slice(1).split("?");
  Object.assign(view, { section, choices: new URLSearchParams(query.join("?")) });
}

/** An empty value drops a choice. Other rows start on their first page. */
export function changed(changes) {
  const isOfRows = Object.keys(changes).some((name) => name === SEARCH || FILTERS.includes(name));
  const choices = new URLSearchParams([...view.choices].filter(([name]) => !(isOfRows && name.endsWith(".page"))));
  for (const [name, value] of Object.entries(changes)) value ? choices.set(name, value) : choices.delete(name);
  return choices;
}

export function address(section = view.section, choices = view.choices) {
  const query = String(choices);
  return `#${section}${query && "?"}${query}`;
}
