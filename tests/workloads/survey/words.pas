{ Formats strings and sorts them, in Free Pascal's own runtime. }
program words;
{$mode objfpc}{$H+}
uses Classes, SysUtils;

procedure work;
var
  list: TStringList;
  n: Integer;
begin
  list := TStringList.Create;
  try
    for n := 1 to 5000 do
      list.Add(Format('%d %f', [n * 7919 mod 5003, n / 7]));
    list.Sort;
  finally
    list.Free;
  end;
end;

var
  turn: Integer;
begin
  for turn := 1 to 250 do
    work;
end.
