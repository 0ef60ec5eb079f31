// The peer: PACKAGE_DIRECTORY DATABASE_PORT MEMCACHED_PORT FILE OFFSET follows shop.sbtest into memcached.
// It pipelines its sets, writes them once for each turn of the event loop, and discards the replies. Unlike stoker it
// verifies no checksum, keeps no checkpoint and makes no second pass.
import net from 'node:net';
import { pathToFileURL } from 'node:url';

const [directory, databasePort, memcachedPort, filename, position] = process.argv.slice(2);
const { default: ZongJi } = await import(pathToFileURL(`${directory}/node_modules/@vlasky/zongji/index.js`));

const cache = net.connect({ host: '127.0.0.1', port: Number(memcachedPort), noDelay: true }).resume();
let unsent = '';

function flush() {
    cache.write(unsent);
    unsent = '';
}

function store(row) {
    const value = JSON.stringify(row);
    if (!unsent) process.nextTick(flush);
    unsent += `set sbtest:${row.id} 0 0 ${Buffer.byteLength(value)}\r\n${value}\r\n`;
}

const stream = new ZongJi({ host: '127.0.0.1', port: Number(databasePort), user: 'root' });
stream.on('error', (error) => { throw error; });
stream.on('ready', () => console.log('ready'));
stream.on('binlog', (event) => {
    const updates = event.getEventName() === 'updaterows';
    for (const row of event.rows ?? []) store(updates ? row.after : row);
});
stream.start({
    serverId: 1000000 + process.pid,
    filename,
    position: Number(position),
    includeEvents: ['tablemap', 'writerows', 'updaterows'],
    includeSchema: { shop: ['sbtest'] },
});
