// Sorts a table of results by any column, and shows it a page at a time.
class Pager {
  static ROWS = 25;

  // `onShow` is called with the rows that have come into view.
  constructor(table, onShow = () => {}) {
    this.table = table;
    this.onShow = onShow;
    this.original = [...table.tBodies[0].rows];
    this.rows = this.original;
    this.sortedBy = null;
    for (const heading of table.tHead.querySelectorAll("th:not(.unsorted)")) {
      const button = document.createElement("button");
      button.type = "button";
      button.append(...heading.childNodes);
      button.onclick = () => this.sort(heading);
      heading.append(button);
    }
    this.addControls();
    this.show(0);
  }

  addControls() {
    const controls = document.createElement("nav");
    controls.className = "pages";
    controls.ariaLabel = "Pages";
    controls.hidden = this.rows.length <= Pager.ROWS;
    controls.innerHTML =
      '<button type="button">Previous</button><span role="status"></span>' +
      '<button type="button">Next</button>';
    [this.previous, this.position, this.next] = controls.children;
    this.previous.onclick = () => this.turn(-Pager.ROWS);
    this.next.onclick = () => this.turn(Pager.ROWS);
    this.table.parentElement.after(controls);
    this.table.tabIndex = -1;
  }

  turn(rows) {
    this.show(this.first + rows);
    this.table.focus({ preventScroll: true });
    this.table.scrollIntoView();
  }

  show(first) {
    const shown = this.rows.slice(first, first + Pager.ROWS);
    const [from, to, all] = [first + 1, first + shown.length, this.rows.length];
    this.first = first;
    this.table.tBodies[0].replaceChildren(...shown);
    this.position.textContent = [from, "–", to, " of ", all]
      .map((part) => part.toLocaleString("en"))
      .join("");
    this.previous.disabled = first === 0;
    this.next.disabled = to === all;
    this.onShow(shown);
  }

  // Numbers come before text, and empty cells last, in either direction.
  sort(heading) {
    const way = heading.ariaSort === "ascending" ? -1 : 1;
    if (this.sortedBy) this.sortedBy.ariaSort = null;
    this.sortedBy = heading;
    heading.ariaSort = way > 0 ? "ascending" : "descending";
    const texts = this.original.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return (cell.dataset.value ?? cell.textContent).trim().toLowerCase();
    });
    // A bound sorts as its number. Commas mark decimals, unless all could mark thousands.
    const grouped = (text) => /^[^,]*$|^\D*[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text);
    const comma = texts.every(grouped) ? "" : ".";
    const keyed = texts.map((text, n) => {
      const digits = comma && /,[^.]*$/.test(text) ? text.replaceAll(".", "") : text;
      const number = Number(digits.replace(/^[<>=~≤≥]+/, "").replaceAll(",", comma) || NaN);
      const kind = text === "" ? 2 : Number.isFinite(number) ? 0 : 1;
      return { row: this.original[n], kind, key: kind ? text : number };
    });
    keyed.sort((a, b) => a.kind - b.kind || way * ((a.key > b.key) - (a.key < b.key)));
    this.rows = keyed.map(({ row }) => row);
    this.show(0);
  }
}
