{% include "tables.js" %}


const $ = (selector, within = document) => within.querySelector(selector);
const EXAMPLE = `CCCCc1ccc(N=O)cc1 butylnitrosobenzene
Cn1cnc2c1c(=O)n(C)c(=O)n2C caffeine
CC(=O)Oc1ccccc1C(=O)O aspirin
CN(C)c1ccc(/N=N/c2ccccc2)cc1 methyl yellow`;

async function post(url, body, signal) {
  let response;
  try {
    response = await fetch(url, { method: "POST", body, signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The server does not answer. Is it still running?");
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

// A form with its messages and results. All HTML comes from the server, which escapes users' text.
class Panel {
  constructor(name) {
    this.section = $(`#${name}-panel`);
    [this.form, this.problem, this.status, this.downloads, this.found] = [
      "form", ".problem", ".outcome p", ".outcome .actions", ".found",
    ].map((selector) => $(selector, this.section));
    this.status.tabIndex = -1;
    this.downloads.onclick = ({ target }) => target.dataset.download && this.download(target);
  }

  // `request(format, signal)` asks the server; `describe()` sums up what came. The last one wins.
  async load(busy, request, describe) {
    this.pending?.abort();
    const { signal } = (this.pending = new AbortController());
    this.problem.textContent = "";
    this.status.textContent = busy;
    this.found.ariaBusy = "true";
    this.downloads.hidden = true;
    try {
      this.found.innerHTML = await (await request("html", signal)).text();
      this.request = request;
      this.status.textContent = describe();
      this.downloads.hidden = false;
    } catch (error) {
      if (signal.aborted) return;
      this.found.textContent = this.status.textContent = "";
      this.problem.textContent = error.message;
    }
    this.found.ariaBusy = "false";
  }

  async download(button) {
    if (button.ariaBusy) return;
    const label = button.textContent;
    button.ariaBusy = "true";
    button.textContent = "Preparing…";
    try {
      const response = await this.request(button.dataset.download);
      const link = document.createElement("a");
      link.download = response.headers.get("content-disposition").split('"')[1];
      const file = await response.blob();
      // Excel reads a CSV file as UTF-8 only if a byte order mark says so.
      const marked = link.download.endsWith(".csv") && /[^\0-\x7f]/.test(await file.text());
      link.href = URL.createObjectURL(marked ? new Blob(["\ufeff", file], { type: file.type }) : file);
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    } catch (error) {
      this.problem.textContent = error.message;
    }
    button.ariaBusy = null;
    button.textContent = label;
  }
}

const panels = { predict: new Panel("predict"), search: new Panel("search") };
let pager = null;

function show(name) {
  if (!Object.hasOwn(panels, name)) name = "predict";
  for (const [key, panel] of Object.entries(panels)) {
    panel.section.hidden = key !== name;
    $(`nav [href="#${key}"]`).ariaCurrent = key === name ? "page" : null;
  }
}

function goTo(name) {
  location.hash = name;
  show(name);
  panels[name].status.focus();
  scrollTo(0, 0);
}

async function predictFile(file, column = "") {
  const limit = Number($("main").dataset.maxUpload);
  let content; // kept for the downloads: by then, the file may have been saved again or moved
  const request = async (format, signal) => {
    if (!file.size) throw new Error(file.pasted ? "Type a SMILES first." : `${file.name} is empty.`);
    if (file.size > limit) {
      throw new Error(
        `${file.name} is larger than the limit of ${limit / 1e6} MB. ` +
          "Use `graphseer predict`, or start the server with a higher --max-upload.",
      );
    }
    content ??= new Blob([await file.arrayBuffer()]);
    const options = { name: file.name, smiles_column: column, format };
    if (format !== "html") {
      options.explain = $("#explain").checked;
      options.sort = pager.sortedBy?.dataset.column ?? "";
      options.descending = pager.sortedBy?.ariaSort === "descending";
    }
    return post(`api/upload?${new URLSearchParams(options)}`, content, signal);
  };
  const panel = panels.predict;
  pager = null;
  await panel.load(file.pasted ? "Predicting…" : `Predicting ${file.name}…`, request, () => {
    pager = new Pager($("table", panel.found), drawRows);
    return $("[data-summary]", panel.found).textContent;
  });
  askForColumn(file);
}

// Where the server could not tell which column holds the SMILES.
function askForColumn(file) {
  const [form, { problem }] = [$("#column"), panels.predict];
  form.hidden = !problem.textContent.includes("with smiles_column");
  if (form.hidden) return;
  problem.textContent = problem.textContent.replace("with smiles_column", "in the box above");
  onSubmit({ form }, () => predictFile(file, $("input", form).value.trim()));
  $("input", form).focus();
}

function predictText() {
  const text = $("#smiles").value.trim();
  // The byte order mark leaves no doubt about the encoding.
  const file = new File(text ? ["\ufeff", text] : [], "pasted.smi");
  predictFile(Object.assign(file, { pasted: true }));
}

// A few rows at a time, so that the first pictures come at once and hidden rows cost nothing.
async function drawRows(rows) {
  for (let start = 0; start < rows.length; start += 5) {
    const some = rows
      .slice(start, start + 5)
      .filter((row) => row.isConnected && $(".picture:empty", row));
    if (!some.length) continue;
    try {
      const smiles = some.map((row) => row.dataset.smiles);
      const molfiles = some.map((row) => row.dataset.molfile ?? "");
      const drawn = await (await post("api/draw", JSON.stringify({ smiles, molfiles }))).json();
      some.forEach((row, n) => {
        const { svg, nearest, note } = drawn.rows[n];
        $(".picture", row).innerHTML = svg || " ";
        if (note) {
          $(".note", row)?.remove();
          const paragraph = document.createElement("p");
          row.cells[0].append(Object.assign(paragraph, { className: "note", textContent: note }));
        }
        if (nearest) $(".nearest", row).innerHTML = nearest;
      });
    } catch (error) {
      panels.predict.problem.textContent = error.message;
      return;
    }
  }
}

function search() {
  const fields = { query: $("#query").value, ranker: $("#ranker").value, k: Number($("#k").value) };
  fields.smarts = $("#smarts").checked;
  if ($("#source").value === "index") {
    fields.where = [$("#where").value.trim()].filter(Boolean);
  } else {
    const rows = (pager?.original ?? []).filter((row) => row.dataset.smiles);
    fields.among = rows.map((row) => row.dataset.smiles);
    fields.names = rows.map((row) => $("[data-label]:not(.estimate)", row)?.textContent ?? "");
  }
  const request = (format, signal) => {
    if (fields.among?.length === 0) {
      throw new Error("Predict some molecules first, or start the server with --index DIR.");
    }
    return post("api/search", JSON.stringify({ ...fields, format }), signal);
  };
  panels.search.load("Searching…", request, () => {
    const count = panels.search.found.querySelectorAll(".hits > li").length;
    return count === 1 ? "1 hit." : `${count} hits.`;
  });
}

function onSubmit(panel, action) {
  panel.form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit(panels.predict, predictText);
onSubmit(panels.search, search);
$("#smiles").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) predictText();
};
$("#example").onclick = () => {
  $("#smiles").value = EXAMPLE;
  predictText();
};
$("#choose").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  if (target.files.length) predictFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};

$("main").onclick = ({ target }) => {
  const { similar, predict, query } = target.dataset;
  if (predict) {
    $("#smiles").value = predict;
    goTo("predict");
    predictText();
  } else if (query || similar !== undefined) {
    $("#query").value = query || similar || target.closest("tr").dataset.smiles;
    if (!query) {
      $("#ranker").value = "similar";
      $("#smarts").checked = false;
      if ($("#source :checked").dataset.kind !== "molecule") $("#source").value = "predicted";
    }
    goTo("search");
    search();
  }
};

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  goTo("predict");
  predictFile(event.dataTransfer.files[0]);
};

onhashchange = () => show(location.hash.slice(1));
onhashchange();
