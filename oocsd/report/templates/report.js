const headings = document.querySelectorAll(".sortable th");
headings[0]?.setAttribute("aria-sort", "ascending");
for (const heading of headings) {
  heading.querySelector("button")?.addEventListener("click", () => {
    const isText = heading.classList.contains("text");
    const was = heading.getAttribute("aria-sort");
    const rising = was ? was === "descending" : isText || heading.cellIndex === 0;
    const body = document.querySelector(".findings tbody");
    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      const order = isText ? a.textContent.localeCompare(b.textContent) : (a.dataset.key ?? 0) - (b.dataset.key ?? 0);
      return rising ? order : -order;
    });
    body.append(...rows);
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  });
}

document.addEventListener("click", async ({ target: button }) => {
  if (!button.matches(".sql button")) return;
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code); // for Ctrl-C, where the clipboard is out of reach
  await navigator.clipboard.writeText(code.textContent);
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
});
