// Draws the page that the address names.

const main = document.querySelector("main");
let shownKernel;

function draw(event) {
  const route = new URLSearchParams(location.hash.slice(1));
  const kernel = kernelNamed.get(route.get("kernel"));
  main.replaceChildren(...present(kernel ? kernelPage(kernel, route) : overviewPage(route)));
  document.title = `${kernel?.id ?? data.headline} · gpudiff`;
  if (event && kernel && kernel === shownKernel) {
    const tab = main.querySelector("[aria-current]");
    tab?.focus({ preventScroll: true });
    if (route.has("check")) tab?.parentElement.scrollIntoView();
  } else if (event) {
    scrollTo(0, 0);
    main.querySelector("h1").focus({ preventScroll: true });
  }
  shownKernel = kernel;
}

addEventListener("hashchange", draw);

addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});

document.getElementById("run").textContent = present([
  data.runs[0][0].slice(0, 10),
  `seed ${distinct(data.runs.map((run) => run[2])).join(", ")}`,
  data.runs.length > 1 ? count(data.runs.length, "run") : data.runs[0][4] && `shard ${data.runs[0][4]}`,
]).join(" · ");

draw();
