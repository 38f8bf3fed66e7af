// `embed.html`: one figure, whose attributes are the address's query.
const figure = document.createElement("tile-scope");
for (const name of ["src", "files", "tiles", "ipus", "target", "panes", "tensor", "colour", "half", "normce", "keep-float", "random-inputs", "rounded-constants"]) {
  const value = new URLSearchParams(location.search).get(name) ?? ((name === "src" && location.hash) || null);
  if (value !== null) figure.setAttribute(name, value);
}
document.documentElement.style.colorScheme = new URLSearchParams(location.search).get("scheme") ?? "light dark";
document.body.append(figure);

export {};
