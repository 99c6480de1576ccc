// A list as drawings, side by side.

import { make, printed, put } from "./dom.js";
import { listSection } from "./list.js";
import { rowText } from "./search.js";

/** It takes a list's options, of which it needs `partsOf`. */
export function boardSection(id, title, rows, drawBoard, options) {
  const content = make("div", { class: "boards" });
  listSection({
    id,
    title,
    rows,
    content,
    sizes: [12, 4],
    describe: (row) => `${printed(drawBoard(row))} ${rowText(row)} ${options.moreText?.(row) ?? ""}`,
    drawPage: (shown) => put(content, shown.map(drawBoard)),
    ...options,
  });
}
