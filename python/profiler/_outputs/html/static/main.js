// Unpacks the chart library and the content, and builds the parts that the recording has.

/** Returns a promise of the text. */
function unpacked(name) {
  const holder = document.getElementById(`packed-${name}`);
  const text = atob(holder.textContent);
  holder.remove();
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

/** It takes longer than all else, so the summary is painted first. */
async function startLibrary(library) {
  await new Promise((resolve) => setTimeout(resolve, 30));
  // The page's policy allows this script by its hash.
  document.head.append(element("script", {}, library));
}

function sections(content, span, names) {
  const timeline = new Timeline(content.timeline, span, names);
  const hasAxis = timeline.tracks.length > 0 || content.flames.some((tree) => tree.cells);
  const flame = content.flames.length ? new Flame(content.flames, span, names) : null;
  return [
    hasAxis && spanControls(span),
    hasAxis && timeline.section(),
    flame?.section(),
    content.ranks && ranksSection(content.ranks, span),
    ...content.tables.map((table) => new Table(table, span, names, flame).section()),
  ].filter(Boolean);
}

async function main() {
  const page = document.getElementById("page");
  const loading = document.getElementById("loading");
  loading.textContent = "Loading…";
  try {
    const content = JSON.parse(await unpacked("content"));
    page.prepend(summarySection(content.summary));
    const names = JSON.parse(await unpacked("names"));
    await startLibrary(await unpacked("library"));
    const span = new Span(content.timeline);
    loading.replaceWith(...sections(content, span, names));

    let drawnWidth;
    const redraw = () => {
      drawnWidth = page.clientWidth;
      span.select(span.left, span.right);
    };
    redraw();
    const onResize = () => page.clientWidth !== drawnWidth && requestAnimationFrame(redraw);
    new ResizeObserver(onResize).observe(page);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    document.body.dataset.state = "ready";
  } catch (error) {
    const advice = "It needs a browser from 2023 or later, and the whole file as it was written.";
    loading.remove();
    const message = `This report can't be shown: ${error}. ${advice}`;
    page.prepend(element("p", { role: "alert" }, message));
    document.body.dataset.state = "failed";
    throw error;
  }
}

main();
