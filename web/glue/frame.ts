// `embed.html`: one figure, whose attributes are the address's query.
const figure = document.createElement("tile-scope");
const query = new URLSearchParams(location.search);
if (location.hash) figure.setAttribute("query-src", location.hash);
for (const name of query.keys()) if (/^[a-z\d-]+$/.test(name)) figure.setAttribute(`query-${name}`, query.get(name) ?? "");
document.documentElement.style.colorScheme = query.get("scheme") ?? "light dark";
document.body.append(figure);

export {};
