// Fills a table with strings and sorts them, with the collector's work that this brings.
import core.stdc.time : clock, CLOCKS_PER_SEC;
import std.algorithm : sort;
import std.conv : to;

pragma(inline, false) extern (C) size_t work()
{
    size_t[string] lengths;
    foreach (n; 0 .. 5000)
    {
        const word = to!string(n * 7919 % 5003);
        lengths[word] = word.length;
    }
    return lengths.keys.sort.length;
}

void main()
{
    while (clock() < 1.5 * CLOCKS_PER_SEC)
        work();
}
