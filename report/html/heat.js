// The heat map. A row is {label, work, wire, waiting}, with a percentage for each span of time, or one of these.
const SILENT = -1;
const UNKNOWN = null;

const mixed = (from, to, share) =>
    `rgb(${from.map((part, i) => Math.round(part + (to[i] - part) * Math.min(Math.max(share, 0), 1)))})`;
const hot = most => value => mixed([255, 247, 230], [190, 40, 0], (value - 100) / (most - 100));

const HEAT_FIGURES = {
  work: {title: 'Own time for a step, against peers', colour: hot(150), key: [100, 110, 125, 150]},
  wire: {title: 'Time on the wire, against peers', colour: hot(250), key: [100, 150, 200, 250]},
  waiting: {
    title: 'Share of the time spent waiting',
    colour: value => mixed([255, 247, 230], [0, 90, 160], value / 100),
    key: [0, 50, 100]
  },
};

function heatColour(name, value) {
  if (value === SILENT) return '#111';
  return value === UNKNOWN ? '#cfd4db' : HEAT_FIGURES[name].colour(value);
}

function heatText(value) {
  if (value === SILENT) return 'silent';
  return value === UNKNOWN ? 'no step ended, or nothing was sent' : `${value}%`;
}

function heatPlot(figure, data, rows, title, readout) {
  const columns = rows[0].work.length;
  const cells = {
    id: 'cells',
    beforeDatasetsDraw({ctx, scales}) {
      rows.forEach((row, y) => row[data.figure].forEach((value, x) => {
        const [left, right] = [x, x + 1].map(edge => Math.round(scales.x.getPixelForValue(edge * data.span)));
        const [top, bottom] = [y - 0.5, y + 0.5].map(edge => Math.round(scales.y.getPixelForValue(edge)));
        ctx.fillStyle = heatColour(data.figure, value);
        ctx.fillRect(left, top, right - left, bottom - top);
      }));
    },
    afterEvent({scales}, {event}) {
      const row = rows[Math.round(scales.y.getValueForPixel(event.y))];
      const x = Math.floor(scales.x.getValueForPixel(event.x) / data.span);
      const isInside = row && x >= 0 && x < columns && event.type !== 'mouseout';
      readout.textContent = isInside ?
          `rank ${row.label}, from ${+ (x * data.span).toFixed(3)} s: ${heatText(row[data.figure][x])}` :
          '';
    },
  };
  const rowHeight = rows.length > 32 ? Math.ceil(320 / rows.length) : 13;
  const labelled = Math.ceil(rows.length > 32 ? rows.length / 16 : 1);
  const scales = {
    x: axis('time, s', {min: 0, max: columns * data.span}),
    y: wideAxis(title, {
      min: -0.5,
      max: rows.length - 0.5,
      reverse: true,
      grid: {display: false},
      afterBuildTicks: scale => scale.ticks =
          rows.map((_, value) => ({value})).filter(({value}) => value % labelled === 0),
      ticks: {
        autoSkip: false,
        color: ({tick}) => rows[tick?.value]?.named ? MARK_COLOURS.fault : Chart.defaults.color,
        font: ({tick}) => ({size: 11, weight: rows[tick?.value]?.named ? 'bold' : 'normal'}),
        callback: value => rows[value].label.split('-')[0]
      },
    }),
  };
  return plot(figure, 64 + rowHeight * rows.length, {
    type: 'scatter',
    data: {datasets: []},
    options: {scales},
    plugins: [cells, marksPlugin(data.marks, false)]
  });
}

function showKey(key, name) {
  key.replaceChildren(
      ...[...HEAT_FIGURES[name].key, SILENT, ...(name === 'waiting' ? [] : [UNKNOWN])].map(value => {
        const swatch = document.createElement('i');
        swatch.style.background = heatColour(name, value);
        const entry = document.createElement('span');
        entry.append(swatch, heatText(value));
        return entry;
      }));
}

// data: {span, figure, marks, all, close}, where the last two are rows.
function drawHeat(figure, data) {
  const buttons = addTo(figure, 'controls');
  const legend = addTo(figure, 'controls');
  const [key, readout] = ['span', 'output'].map(tag => legend.appendChild(document.createElement(tag)));
  key.className = 'key';
  const plots = [heatPlot(figure, data, data.all, 'all ranks', readout)];
  if (data.close) plots.push(heatPlot(figure, data, data.close, 'suspects and their peers', readout));

  const show = name => {
    data.figure = name;
    for (const button of buttons.children) button.setAttribute('aria-pressed', button.value === name);
    showKey(key, name);
    for (const each of plots) each.update();
  };
  for (const [name, {title}] of Object.entries(HEAT_FIGURES)) {
    buttons.append(Object.assign(
        document.createElement('button'), {value: name, textContent: title, onclick: () => show(name)}));
  }
  show(data.figure);
}

// Of a trace. A row is {rank, work}, with a percentage for each step.
function drawWork(figure, {rows}) {
  const steps = rows[0].work.length;
  const ranksInRow = rows.length > 1 ? rows[1].rank : 1;
  const cells = {
    id: 'cells',
    beforeDraw({ctx, chartArea: {left, top, width, height}}) {
      rows.forEach((row, i) => row.work.forEach((value, step) => {
        ctx.fillStyle = HEAT_FIGURES.work.colour(value);
        ctx.fillRect(
            left + step * width / steps, top + i * height / rows.length, width / steps + 1,
            height / rows.length + 1);
      }));
    }
  };
  const scale = (title, max, more) =>
      axis(title, {min: 0, max, grid: {display: false}, ticks: {precision: 0}, ...more});
  plot(figure, 80 + Math.min(24 * rows.length, 400), {
    type: 'scatter',
    data: {datasets: []},
    options:
        {scales: {x: scale('traced step', steps), y: scale('rank', rows.length * ranksInRow, {reverse: true})}},
    plugins: [cells]
  });
}
