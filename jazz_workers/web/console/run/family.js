// A run's children: the lines that stand for them, the progress of a map, and the tree of them all.

import { h, say, show, sync } from "../dom.js";
import { cost, dollars } from "../money.js";
import { count, facts, isFinished, number, status, takeovers } from "../words.js";

const PAGE = 50;
const MAX_INDENT = 4;

const line = ({ runId, name, title, ...run }, spec = "div") =>
  h(
    `${spec}.leaf`,
    h("a", { href: `#/runs/${runId}`, title }, name ?? title),
    takeovers(run) && h("span.pill.attention", takeovers(run)),
    status(run),
    h("span.figure", cost(run)),
  );

/** A list of runs that shows a page of them at a time. */
class RunLines {
  #runs = [];
  #limit = PAGE;
  #draw;
  #list = h("div.stack.tight");
  #more = h("button.link", { type: "button", hidden: true, onclick: () => this.show(this.#runs, this.#limit + PAGE) });
  node = h("div", this.#list, this.#more);

  constructor(draw) {
    this.#draw = draw;
  }

  show(runs, limit = this.#limit) {
    this.#runs = runs;
    this.#limit = limit;
    sync(this.#list, runs.slice(0, limit), (run) => run.runId, this.#draw);
    say(this.#more, `Show more of the other ${number(runs.length - limit)}`);
    this.#more.hidden = runs.length <= limit;
  }
}

/** The children of one call or step. Of a map, only the progress and the items that have failed are shown. */
export class Children {
  #total;
  #progress = h("div");
  #lines = new RunLines((run) => h("div", line(run), run.error && h("p.small", h("span.dim", run.title), h("br"), h("span.problem", run.error))));
  ids = new Set();
  node = h("div.children", this.#progress, this.#lines.node);

  /** `total` is given for a map. */
  constructor(total) {
    this.#total = total;
  }

  /** Take the run's descendants by their ids. Returns whether all of these have ended. */
  show(descendants) {
    const runs = [...this.ids].map((id) => descendants.get(id)).filter(Boolean);
    const ended = runs.filter(isFinished);
    const failed = ended.filter((run) => !run.ok);
    this.#lines.show(this.#total === undefined ? runs : failed);
    if (this.#total !== undefined) {
      const spent = dollars(runs.reduce((sum, run) => sum + run.costUSD, 0), runs.every((run) => run.costKnown));
      const lost = takeovers({ recoveries: runs.reduce((sum, run) => sum + run.recoveries, 0) });
      const byStatus = Object.entries(Object.groupBy(failed, (run) => run.status)).map(([name, each]) => `${number(each.length)} ${name}`);
      const said = facts(`${number(ended.length)} of ${count(this.#total, "item")} ended`, ...byStatus, lost, spent);
      show(this.#progress, said, () => h("div.row.small", h("progress", { value: ended.length, max: this.#total || 1, "aria-label": "Items ended" }), said));
    }
    return ended.length === (this.#total ?? this.ids.size);
  }
}

/** All of a run's descendants, each under its parent, beside the run's own cost. */
export class FamilyTree {
  #own = h("span.figure");
  #heading = h("h2");
  #lines = new RunLines((run) => line(run, `div.depth-${Math.min(run.depth, MAX_INDENT)}`));
  node = h("section.card.tree", { hidden: true }, this.#heading, h("div.leaf", h("span", "Itself"), this.#own), this.#lines.node);

  show(run, descendants) {
    const depths = new Map([[run.runId, 0]]);
    for (const { runId, parentId } of descendants) depths.set(runId, depths.get(parentId) + 1);
    say(this.#heading, run.isFlow ? "Children" : "Sub-agents");
    say(this.#own, dollars(run.ownCostUSD));
    this.#lines.show(descendants.map((each) => ({ ...each, depth: depths.get(each.runId) })));
    this.node.hidden = !descendants.length;
  }
}
